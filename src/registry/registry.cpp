#include "registry/registry.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "oci/media_types.hpp"
#include "store/download.hpp"
#include "util/sha256.hpp"

namespace stackpin {
namespace {

// Without this, libcurl would call every body a form.
constexpr const char* binary_content = "Content-Type: application/octet-stream";

Strings accept_manifests() {
  return {"Accept: " +
          join({media::index, media::manifest, media::docker_index, media::docker_manifest}, ", ")};
}

bool succeeded(const HttpResponse& response) {
  return response.status / 100 == 2;
}

}  // namespace

Repository::Repository(const ImageReference& image, Access access)
    : m_name(ImageReference{image.registry, image.repository}.str()),
      m_session(registry_place(image, access == Access::read),
                access == Access::read ? "pull" : "pull,push") {}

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

std::string Repository::get_manifest(const std::string& reference) {
  HttpResponse response = send("GET", "manifests/" + reference, accept_manifests());
  if (!succeeded(response)) {
    const Error error = m_session.refusal(
        response, fmt::format("read {}{}{}", m_name, is_digest(reference) ? "@" : ":", reference));
    throw Error(response.status == 404 ? Exit::bad_input : error.status(), error.what(),
                error.hint());
  }
  return is_digest(reference) ? checked(std::move(response.body), reference) : response.body;
}

std::string Repository::find_manifest(const std::string& reference) {
  const HttpResponse response = send("HEAD", "manifests/" + reference, accept_manifests());
  return succeeded(response) ? response.header("docker-content-digest") : "";
}

void Repository::put_manifest(const std::string& reference, const std::string& media_type,
                              const std::string& content) {
  // While another push commits the same blob, `distribution` reads its link as empty.
  const HttpResponse response =
      send("PUT", "manifests/" + reference, {"Content-Type: " + media_type}, content,
           {"BLOB_UNKNOWN", "DIGEST_INVALID"});
  if (!succeeded(response)) {
    throw m_session.refusal(response, "push the manifest of " + m_name);
  }
}

std::string Repository::get_blob(const std::string& digest) {
  HttpResponse response = send("GET", "blobs/" + digest);
  if (!succeeded(response)) {
    throw m_session.refusal(response, "read the configuration of " + m_name);
  }
  return checked(std::move(response.body), digest);
}

void Repository::download(const Layer& layer, const Cache& cache, Progress& progress) {
  const std::string name = fmt::format("layer {:.12} of {}", layer.digest, m_name);
  const ByteSource source = [&](std::uint64_t offset, const ByteSink& sink) {
    const HttpResponse response = m_session.send(
        {.url = m_session.address("blobs/sha256:" + layer.digest), .offset = offset, .sink = sink});
    if (!succeeded(response) &&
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
  return succeeded(response);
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

/// POST, one PATCH and PUT, as Docker does it: some registries take no other sequence.
HttpResponse Repository::try_upload(const std::string& digest, HttpRequest content) {
  HttpResponse response =
      m_session.send({"POST", m_session.address("blobs/uploads/"), {binary_content}});
  for (const bool is_last : {false, true}) {
    const std::string location = response.header("location");
    if (!succeeded(response) || !location.starts_with("http")) {
      // An answer that leads nowhere is no success.
      response.status = succeeded(response) ? 0 : response.status;
      return response;
    }
    if (is_last) {
      content = {"PUT", fmt::format("{}{}digest={}", location, contains(location, "?") ? "&" : "?",
                                    percent_encode(digest))};
    } else {
      content.method = "PATCH";
      content.url = location;
    }
    content.headers = {binary_content};
    response = m_session.send(content);
    // The registry has lost track of the upload, so another may work.
    if (response.failure && (response.status == 404 || response.status == 416)) {
      response.failure->transient = true;
    }
  }
  return response;
}

bool Repository::upload(const std::string& digest, const HttpRequest& content) {
  const HttpResponse response = m_session.retry([&] { return try_upload(digest, content); });
  if (!succeeded(response) && !contains(response.body, "DIGEST_INVALID")) {
    throw m_session.refusal(response, "push to " + m_name);
  }
  return succeeded(response);
}

}  // namespace stackpin
