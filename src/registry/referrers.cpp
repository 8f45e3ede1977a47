#include "registry/referrers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "oci/engine_json.hpp"
#include "store/download.hpp"
#include "util/json_reader.hpp"
#include "util/parallel.hpp"
#include "util/sha256.hpp"

// A registry cannot change a tag only if it is still what was read, so two writers of the fallback
// tag can undo one another. Each referrer therefore gets a tag of its own too. Readers add those to
// the fallback's, and a writer goes on until the fallback has them all.

namespace stackpin {
namespace {

using Json = nlohmann::json;
/// An index's entries, by digest.
using Descriptors = std::map<std::string, Json>;

constexpr unsigned most_rounds = 12;
constexpr const char* empty_type = "application/vnd.oci.empty.v1+json";

std::string checked_digest(const Json& descriptor) {
  std::string digest = descriptor.at("digest");
  require_valid(is_digest(digest), "it names a part by something other than a SHA-256");
  return digest;
}

Json index_entry_of(const Manifest& referrer) {
  Json entry = descriptor_of(referrer.media_type, referrer.content);
  if (!referrer.artifact_type.empty()) {
    entry["artifactType"] = referrer.artifact_type;
  }
  if (!referrer.annotations.empty()) {
    entry["annotations"] = referrer.annotations;
  }
  return entry;
}

std::string fallback_tag(const std::string& digest) {
  return "sha256-" + hex_of(digest);
}

std::string own_tag(const std::string& subject, const std::string& referrer) {
  return fmt::format("{}.{:.16}", fallback_tag(subject), hex_of(referrer));
}

/// Calls `visit` on each item of the list `key`, which a page may leave out.
void read_pages(const Strings& pages, const char* key, const Repository& repository,
                const std::function<void(const Json&)>& visit) {
  try {
    for (const std::string& page : pages) {
      std::ranges::for_each(parse_engine_json(page).value(key, Json::array()), visit);
    }
  } catch (const std::exception& error) {
    throw Error(
        Exit::undetermined,
        fmt::format("{} gave a malformed list of {}: {}", repository.name(), key, cause_of(error)),
        "check the registry's address, and whether a proxy wants you to sign in first");
  }
}

Descriptors entries_of(const Strings& indexes, const Repository& repository) {
  Descriptors entries;
  read_pages(indexes, "manifests", repository,
             [&](const Json& entry) { entries[checked_digest(entry)] = entry; });
  return entries;
}

Descriptors read_fallback(Repository& repository, const std::string& digest) {
  return entries_of({repository.find_manifest(fallback_tag(digest)).value_or("{}")}, repository);
}

/// Adds the referrers that only their own tags show.
void add_tagged(Repository& repository, const std::string& digest, Descriptors& entries) {
  std::set<std::string> tags;
  read_pages(repository.get_pages("tags/list").value_or(Strings()), "tags", repository,
             [&](const Json& item) {
               if (const std::string tag = item; tag.starts_with(fallback_tag(digest) + ".") &&
                                                 is_word(tag, ".-") &&
                                                 tag.size() == own_tag(digest, digest).size()) {
                 tags.insert(tag);
               }
             });
  for (const auto& [listed, entry] : entries) {
    tags.erase(own_tag(digest, listed));
  }
  for (const std::string& tag : tags) {
    if (const auto content = repository.find_manifest(tag)) {
      entries[digest_of(*content)] = index_entry_of(Manifest::parse(*content));
    }
  }
}

/// Whether the fallback lacked nothing. If it did, it is written, and must be looked at again.
bool complete_fallback(Repository& repository, const std::string& digest, Descriptors& known) {
  const Descriptors listed = read_fallback(repository, digest);
  known.insert(listed.begin(), listed.end());
  add_tagged(repository, digest, known);
  // A registry refuses an index that names what has been deleted.
  if (known.size() != listed.size()) {
    std::erase_if(known, [&](const auto& entry) { return !repository.find_manifest(entry.first); });
  }
  if (std::ranges::all_of(known, [&](const auto& entry) { return listed.contains(entry.first); })) {
    return true;
  }
  Json index = {{"schemaVersion", 2}, {"mediaType", media::index}};
  for (const auto& [referrer, entry] : known) {
    index["manifests"].push_back(entry);
  }
  repository.send_manifest(fallback_tag(digest), media::index, index.dump());
  return false;
}

}  // namespace

Manifest Manifest::parse(std::string content) {
  Manifest manifest = {std::move(content)};
  try {
    const Json json = parse_engine_json(manifest.content);
    manifest.media_type =
        json.value("mediaType", json.contains("manifests") ? media::index : media::manifest);
    require_valid(is_word(manifest.media_type, "/.+-_"), "its media type is malformed");
    manifest.artifact_type =
        json.value("artifactType", json.value("config", Json::object()).value("mediaType", ""));
    manifest.annotations = json.value("annotations", Json::object()).get<decltype(annotations)>();
    manifest.subject = json.contains("subject") ? checked_digest(json["subject"]) : "";
    for (const Json& child : json.value("manifests", Json::array())) {
      manifest.children.push_back(checked_digest(child));
    }
    std::vector<Json> blobs = json.value("layers", std::vector<Json>());
    if (!json.contains("manifests")) {
      blobs.insert(blobs.begin(), json.at("config"));
    }
    for (const Json& blob : blobs) {
      const std::string digest = checked_digest(blob);
      manifest.blobs.push_back(
          {.digest = hex_of(digest), .size = blob.at("size"), .description = digest.substr(0, 19)});
    }
  } catch (const std::exception& error) {
    throw Error(Exit::undetermined,
                fmt::format("the manifest {} is malformed: {}", manifest.digest(), cause_of(error)),
                "check the registry's address, or delete that manifest");
  }
  return manifest;
}

std::string Manifest::digest() const {
  return digest_of(content);
}

std::string attach_artifact(Repository& repository, const Manifest& subject,
                            const std::string& type, const std::string& content,
                            const std::map<std::string, std::string>& annotations) {
  repository.put_blob("{}");
  repository.put_blob(content);
  Json json = {{"schemaVersion", 2},
               {"mediaType", media::manifest},
               {"artifactType", type},
               {"config", descriptor_of(empty_type, "{}")},
               {"layers", Json::array({descriptor_of(type, content)})},
               {"subject", descriptor_of(subject.media_type, subject.content)}};
  if (!annotations.empty()) {
    json["annotations"] = annotations;
  }
  const Manifest referrer = Manifest::parse(json.dump());
  add_referrer(repository, referrer);
  return referrer.digest();
}

void add_referrer(Repository& repository, const Manifest& referrer) {
  const std::string listing = "referrers/" + referrer.subject;
  const bool has_api = repository.get_pages(listing).has_value();
  repository.put_manifest(
      has_api ? referrer.digest() : own_tag(referrer.subject, referrer.digest()),
      referrer.media_type, referrer.content);
  Descriptors known = {{referrer.digest(), index_entry_of(referrer)}};
  for (unsigned round = 0; round < most_rounds; ++round) {
    if (round > 1) {
      pause_to_retry({}, round / 2);
    }
    if (has_api ? entries_of(repository.get_pages(listing).value_or(Strings()), repository)
                      .contains(referrer.digest())
                : complete_fallback(repository, referrer.subject, known)) {
      return;
    }
  }
  throw Error(Exit::undetermined,
              fmt::format("{} took the record {}, but does not list it", repository.name(),
                          referrer.digest()),
              "a proxy may be caching the registry's answers; run it again");
}

std::vector<Manifest> list_referrers(Repository& repository, const std::string& digest) {
  const std::optional<Strings> pages = repository.get_pages("referrers/" + digest);
  // A registry that has gained the API may have left earlier records out of it.
  Descriptors entries = read_fallback(repository, digest);
  if (!pages || !entries.empty()) {
    add_tagged(repository, digest, entries);
  }
  entries.merge(entries_of(pages.value_or(Strings()), repository));
  Strings digests;
  for (const auto& [listed, entry] : entries) {
    digests.push_back(listed);
  }
  std::vector<Manifest> referrers(digests.size());
  parallel_for(digests.size(), parallel_transfers, [&](std::size_t i) {
    if (const auto content = repository.find_manifest(digests[i])) {
      referrers[i] = Manifest::parse(*content);
    }
  });
  std::erase_if(referrers, [](const Manifest& deleted) { return deleted.content.empty(); });
  return referrers;
}

}  // namespace stackpin
