#pragma once

#include <optional>
#include <string>

#include "python/source.hpp"
#include "store/cache.hpp"
#include "store/http.hpp"
#include "util/temporary.hpp"

namespace stackpin {

/// What a path stands for now: the hash of the file, or of the folder's names and contents.
std::string pin_of_path(const Source& source, const fs::path& root);

/// One source on its way to being a wheel. It fetches only when something asks for the content.
class SourceTree {
 public:
  /// `root` is where a path starts. `url` is where a source distribution is.
  SourceTree(Source source, fs::path root, std::string url, NetworkSettings network,
             const Cache& cache);

  /// The source's own pin or, if it has none or is a path, today's.
  const std::string& pin();

  /// The archive or wheel, in the cache.
  fs::path file();

  /// A private copy of all the source's files.
  fs::path unpack();

  /// The folder of that copy which holds the project.
  fs::path project();

  /// The requirements of its build system.
  Strings build_requirements();

 private:
  void download_unpinned();
  void check_out();
  void copy_folder();

  Source m_source;
  fs::path m_root;
  std::string m_url;
  NetworkSettings m_network;
  const Cache& m_cache;
  TemporaryFolder m_folder;
  fs::path m_top;
};

}  // namespace stackpin
