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
  enum class Access : std::uint8_t { read, write };

  Repository(const ImageReference& image, Access access);

  [[nodiscard]] const std::string& host() const { return m_session.host(); }
  [[nodiscard]] const std::string& path() const { return m_session.repository(); }

  /// Throws unless the registry answers.
  void connect();

  /// By tag or digest. One that is asked for by digest is checked against it.
  std::string get_manifest(const std::string& reference);

  /// Sends it unless it is there, and throws unless the registry then gives the same bytes back.
  void put_manifest(const std::string& reference, const std::string& media_type,
                    const std::string& content);

  /// A small blob, checked against its digest.
  std::string get_blob(const std::string& digest);

  /// Brings a layer into the cache, and resumes what an earlier run left.
  void download(const Layer& layer, const Cache& cache, Progress& progress);

  bool has_blob(const std::string& digest);

  /// Asks the registry to take a blob from another of its repositories, and tells whether it did.
  bool mount(const std::string& digest, const std::string& other_repository);

  /// `content` gives the body, or the file, and nothing else. False if the registry finds that the
  /// bytes do not have that digest.
  [[nodiscard]] bool upload(const std::string& digest, const HttpRequest& content);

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
