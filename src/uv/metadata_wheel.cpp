#include "uv/metadata_wheel.hpp"

#include <fmt/core.h>

#include <set>

#include "archive/zip_writer.hpp"

namespace stackpin {
namespace {

/// "a" and "b" in: x; extra == 'a' or extra == "b"
Strings extras_in(const std::string& requirement) {
  const Strings words = split_words(
      requirement.substr(std::min(requirement.find(';'), requirement.size())), " ;()='\"");
  Strings extras;
  for (std::size_t i = 1; i < words.size(); ++i) {
    if (words[i - 1] == "extra") {
      extras.push_back(words[i]);
    }
  }
  return extras;
}

}  // namespace

void write_metadata_wheel(const std::string& dist_info, std::string_view metadata,
                          const fs::path& path) {
  const File file = File::open_to_append(path);
  ZipWriter zip(file);
  zip.add(dist_info + "/METADATA", metadata);
  zip.add(dist_info + "/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n");
  zip.add(dist_info + "/RECORD",
          fmt::format("{0}/METADATA,,\n{0}/WHEEL,,\n{0}/RECORD,,\n", dist_info));
  zip.finish();
}

std::optional<fs::path> write_metadata_wheel(const PackageFacts& package, const fs::path& folder) {
  const std::string version = replace_all(package.version, "-", "_");
  if (!is_word(package.name, "-") || !is_word(version, "._+!") || !is_digit(version[0])) {
    return std::nullopt;
  }
  std::string metadata =
      fmt::format("Metadata-Version: 2.1\nName: {}\nVersion: {}\n", package.name, package.version);
  std::set<std::string> extras;
  for (const std::string& requirement : package.requirements) {
    const Strings named = extras_in(requirement);
    extras.insert(named.begin(), named.end());
    metadata += fmt::format("Requires-Dist: {}\n", requirement);
  }
  for (const std::string& extra : extras) {
    metadata += fmt::format("Provides-Extra: {}\n", extra);
  }
  const std::string stem = fmt::format("{}-{}", replace_all(package.name, "-", "_"), version);
  fs::path path = folder / (stem + "-py3-none-any.whl");
  write_metadata_wheel(stem + ".dist-info", metadata, path);
  return path;
}

}  // namespace stackpin
