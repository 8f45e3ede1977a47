#include "registry/registry.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "oci/media_types.hpp"
#include "registry/upload.hpp"
#include "store/download.hpp"
#include "util/sha256.hpp"

namespace stackpin {
namespace {

// A registry's replicas may take a moment to agree.
constexpr unsigned most_reads_back = 4;

bool is_web_page(const HttpResponse& response) {
  return trim(response.body).starts_with('<');
}

}  // namespace

Repository::Repository(const ImageReference& image, Access access)
    : m_name(ImageReference{image.registry, image.repository}.str()),
      m_session(registry_place(image, access == Access::read),
                access == Access::write ? "pull,push" : "pull") {}

void Repository::connect() {
  m_session.address("");
}

HttpResponse Repository::send(const std::string& method, const std::string& path,
                              const Strings& headers, const std::string& body,
                              const Strings& transient_codes) {
  const HttpRequest request = {method, m_session.address(path), headers, body};
  return m_session.retry([&] {
    HttpResponse response = m_session.send(request);
    if (response.failure && std::ranges::any_of(transient_codes, [&](const std::string& code) {
          return contains(response.body, code);
        })) {
      response.failure->transient = true;
    }
    return response;
  });
}

std::string Repository::checked(std::string content, const std::string& digest) const {
  if (digest_of(content) != digest) {
    throw Error(Exit::undetermined,
                fmt::format("what {} served as {} has another hash", m_name, digest),
                "a proxy or mirror may be damaging it; try again, or use another");
  }
  return content;
}

HttpResponse Repository::ask_for_manifest(const std::string& reference) {
  const Strings types = {media::index, media::manifest, media::docker_index,
                         media::docker_manifest};
  return send("GET", "manifests/" + reference, {"Accept: " + join(types, ", ")});
}

std::string Repository::get_manifest(const std::string& reference) {
  HttpResponse response = ask_for_manifest(reference);
  if (!response.succeeded()) {
    const Error error = m_session.refusal(
        response, fmt::format("read {}{}{}", m_name, is_digest(reference) ? "@" : ":", reference));
    throw Error(response.status == 404 ? Exit::bad_input : error.status(), error.what(),
                error.hint());
  }
  return is_digest(reference) ? checked(std::move(response.body), reference) : response.body;
}

std::optional<std::string> Repository::find_manifest(const std::string& reference) {
  HttpResponse response = ask_for_manifest(reference);
  if (response.status == 404) {
    return std::nullopt;
  }
  if (!response.succeeded()) {
    throw m_session.refusal(response, fmt::format("read {} of {}", reference, m_name));
  }
  return is_digest(reference) ? checked(std::move(response.body), reference) : response.body;
}

std::optional<Strings> Repository::get_pages(const std::string& path) {
  constexpr std::size_t most_pages = 10'000;
  Strings pages;
  for (std::string address = m_session.address(path); pages.size() < most_pages;) {
    const HttpResponse response = m_session.retry([&] { return m_session.send({.url = address}); });
    // Registries say in all these ways that they do not know a path.
    if (pages.empty() && std::set<long>{400, 404, 405, 406}.contains(response.status)) {
      return std::nullopt;
    }
    if (!response.succeeded()) {
      throw m_session.refusal(response, fmt::format("read {} of {}", path, m_name));
    }
    pages.push_back(response.body);
    // Link: </v2/a/tags/list?last=b>; rel="next"
    const std::string link = response.header("link");
    const std::size_t end = link.rfind('>', link.find("next", link.find('>')));
    if (end == std::string::npos || !contains(link.substr(end), "next")) {
      return pages;
    }
    const std::size_t start = link.rfind('<', end) + 1;
    address = resolve_location(address, link.substr(start, end - start));
    if (!address.starts_with("http")) {
      break;
    }
  }
  throw Error(Exit::undetermined, fmt::format("cannot find the end of {} of {}", path, m_name),
              "tell whoever runs the registry");
}

void Repository::read_back(const std::string& reference, const std::string& content) {
  HttpResponse response;
  for (unsigned tries = 0; tries < most_reads_back; ++tries) {
    if (tries > 0) {
      pause_to_retry({}, tries);
    }
    response = ask_for_manifest(reference);
    if (response.succeeded() && response.body == content) {
      return;
    }
  }
  const std::string name = m_name + (is_digest(reference) ? "@" : ":") + reference;
  if (!response.succeeded() && response.status != 404) {
    throw m_session.refusal(response, fmt::format("read {} back to confirm the push", name));
  }
  if (response.succeeded() && is_web_page(response)) {
    throw Error(Exit::undetermined,
                fmt::format("{} was not pushed: {} answers with a web page", name, host()),
                "check the registry's address, and whether a proxy wants you to sign in first");
  }
  throw Error(
      Exit::undetermined,
      fmt::format("{} accepted {}, but {}", host(), name,
                  response.succeeded() ? fmt::format("gives back {} in place of {}",
                                                     digest_of(response.body), digest_of(content))
                                       : "does not have it"),
      "a proxy may drop or rewrite manifests, or another push may have moved the tag");
}

void Repository::put_manifest(const std::string& reference, const std::string& media_type,
                              const std::string& content) {
  // A header with the digest would be only the server's word for it.
  if (const HttpResponse held = ask_for_manifest(reference);
      held.succeeded() && held.body == content) {
    return;
  }
  send_manifest(reference, media_type, content);
  read_back(reference, content);
}

void Repository::send_manifest(const std::string& reference, const std::string& media_type,
                               const std::string& content) {
  // While another push commits the same blob, `distribution` reads its link as empty.
  const HttpResponse response =
      send("PUT", "manifests/" + reference, {"Content-Type: " + media_type}, content,
           {"BLOB_UNKNOWN", "DIGEST_INVALID"});
  if (!response.succeeded()) {
    throw m_session.refusal(response, "push the manifest of " + m_name);
  }
}

void Repository::put_blob(const std::string& content) {
  if (const std::string digest = digest_of(content);
      !has_blob(digest) && !upload(digest, {.body = content})) {
    throw garbled();
  }
}

Error Repository::garbled() const {
  return {Exit::undetermined, fmt::format("{} received other bytes than were sent", host()),
          "a proxy may be damaging uploads; run it again"};
}

std::string Repository::get_blob(const std::string& digest) {
  HttpResponse response = send("GET", "blobs/" + digest);
  if (!response.succeeded()) {
    throw m_session.refusal(response, fmt::format("read {:.19} of {}", digest, m_name));
  }
  return checked(std::move(response.body), digest);
}

void Repository::download(const Layer& layer, const Cache& cache, Progress& progress) {
  const std::string name = fmt::format("layer {:.12} of {}", layer.digest, m_name);
  const ByteSource source = [&](std::uint64_t offset, const ByteSink& sink) {
    const HttpResponse response = m_session.send(
        {.url = m_session.address("blobs/sha256:" + layer.digest), .offset = offset, .sink = sink});
    if (!response.succeeded() &&
        (!response.failure || (!response.failure->transient && !response.failure->cannot_resume))) {
      throw m_session.refusal(response, "download " + name);
    }
    return response.failure;
  };
  download_file({name, "", layer.digest, layer.size}, source, cache.blob(layer.digest), cache,
                progress);
}

bool Repository::has_blob(const std::string& digest) {
  const HttpResponse response = send("HEAD", "blobs/" + digest);
  // A refusal is left to the upload, whose answer says why.
  if (response.failure && (response.status == 0 || response.failure->transient)) {
    throw m_session.refusal(response, "push to " + m_name);
  }
  return response.succeeded();
}

bool Repository::has_layer(const Layer& layer) {
  const HttpResponse response = send("HEAD", "blobs/sha256:" + layer.digest);
  return response.succeeded() &&
         parse_unsigned(response.header("content-length")).value_or(layer.size) == layer.size;
}

bool Repository::mount(const std::string& digest, const std::string& other_repository) {
  const HttpRequest request = {
      "POST",
      m_session.address(fmt::format("blobs/uploads/?mount={}&from={}", percent_encode(digest),
                                    percent_encode(other_repository))),
      {binary_content}};
  const HttpResponse response =
      m_session.retry([&] { return m_session.send(request, other_repository); });
  // A registry that will not mount starts an upload, which is not needed yet.
  if (response.status == 202 && response.header("location").starts_with("http")) {
    m_session.send({"DELETE", response.header("location")});
  }
  return response.status == 201;
}

bool Repository::upload(const std::string& digest, const HttpRequest& content) {
  const HttpResponse response = upload_blob(m_session, digest, content);
  if (!response.succeeded() && !contains(response.body, "DIGEST_INVALID")) {
    throw m_session.refusal(response, "push to " + m_name);
  }
  return response.succeeded();
}

}  // namespace stackpin
