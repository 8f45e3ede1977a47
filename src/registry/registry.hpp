#pragma once

#include <optional>
#include <string>

#include "oci/layer.hpp"
#include "registry/registry_session.hpp"
#include "util/console.hpp"

namespace stackpin {

/// One repository of a registry, by the OCI distribution specification. Safe on several threads.
class Repository {
 public:
  /// `read` may go to a mirror. That may lag behind, so `read_current` does not.
  enum class Access : std::uint8_t { read, read_current, write };

  Repository(const ImageReference& image, Access access);

  /// As the user wrote it, with no tag.
  [[nodiscard]] const std::string& name() const { return m_name; }
  [[nodiscard]] const std::string& host() const { return m_session.host(); }
  [[nodiscard]] const std::string& path() const { return m_session.repository(); }

  /// Throws unless the registry answers.
  void connect();

  /// By tag or digest. One that is asked for by digest is checked against it.
  std::string get_manifest(const std::string& reference);

  /// The same, or nothing where the registry has none.
  std::optional<std::string> find_manifest(const std::string& reference);

  /// Every page of a listing, such as "tags/list". Nothing where the registry has no such listing.
  std::optional<Strings> get_pages(const std::string& path);

  /// Sends it, for a tag that others may move at once.
  void send_manifest(const std::string& reference, const std::string& media_type,
                     const std::string& content);

  /// Sends it unless it is there, and throws unless the registry then gives the same bytes back.
  void put_manifest(const std::string& reference, const std::string& media_type,
                    const std::string& content);

  /// A small blob, checked against its digest.
  std::string get_blob(const std::string& digest);

  /// Sends a small blob, unless it is there.
  void put_blob(const std::string& content);

  /// Brings a layer into the cache, and resumes what an earlier run left.
  void download(const Layer& layer, const Cache& cache, Progress& progress);

  bool has_blob(const std::string& digest);

  /// Whether it has that blob, and gives no other size for it.
  bool has_layer(const Layer& layer);

  /// Asks the registry to take a blob from another of its repositories, and tells whether it did.
  bool mount(const std::string& digest, const std::string& other_repository);

  /// `content` gives the body, or the file, and nothing else. False if the registry finds that the
  /// bytes do not have that digest.
  [[nodiscard]] bool upload(const std::string& digest, const HttpRequest& content);

  /// For such an upload.
  [[nodiscard]] Error garbled() const;

 private:
  /// A failure whose body has one of `transient_codes` is tried again too.
  HttpResponse send(const std::string& method, const std::string& path, const Strings& headers = {},
                    const std::string& body = "", const Strings& transient_codes = {});
  HttpResponse ask_for_manifest(const std::string& reference);
  void read_back(const std::string& reference, const std::string& content);
  [[nodiscard]] std::string checked(std::string content, const std::string& digest) const;

  std::string m_name;
  RegistrySession m_session;
};

}  // namespace stackpin
