#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "binary/library_facts.hpp"
#include "binary/zip.hpp"
#include "util/temporary.hpp"

namespace stackpin {

/// All that a scan learns of one package, whether a wheel or installed.
struct PackageFacts {
  std::string name;
  std::string version;
  /// Its Requires-Dist lines.
  Strings requirements;
  /// A fingerprint of each file's content, by its path from site-packages.
  std::map<std::string, std::uint64_t> files;
  std::vector<LibraryFacts> libraries;
  /// Each is_python_source() file as a raw deflate stream, so that imports can be followed without
  /// the wheel.
  std::map<std::string, std::string> sources;

  /// "torch 2.9.0".
  [[nodiscard]] std::string title() const { return std::string(trim(name + " " + version)); }
};

struct MetadataField {
  /// In lower case.
  std::string name;
  std::string value;
};

/// The header of a METADATA or PKG-INFO file, a line at a time.
std::vector<MetadataField> metadata_fields(std::string_view text);

/// Fills in the name, version and requirements.
void read_metadata(std::string_view text, PackageFacts& facts);

/// Scans libraries that arrive as streams, by way of one file in `scratch`.
class StreamScanner {
 public:
  explicit StreamScanner(const fs::path& scratch) : m_file(scratch) {}

  LibraryFacts scan(const std::string& path, const std::function<void(const ByteSink&)>& produce);

 private:
  PendingFile m_file;
};

LibraryFacts scan_library_file(const fs::path& file, std::string path);

/// A wheel that is damaged gives facts that say so. `name` is the package that it should hold.
PackageFacts scan_wheel(const fs::path& file, const std::string& name, const fs::path& scratch);

/// Throws if the wheel is damaged.
PackageFacts scan_all_but_libraries(const fs::path& file, const std::string& name);

/// The only bytes that scan_all_but_libraries() needs, in order.
std::vector<Extent> extents_without_libraries(const fs::path& file);

}  // namespace stackpin
