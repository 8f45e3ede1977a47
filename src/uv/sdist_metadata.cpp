#include "uv/sdist_metadata.hpp"

#include <fmt/core.h>
#include <toml++/toml.h>

#include <sstream>

#include "archive/unpack.hpp"
#include "binary/package_facts.hpp"
#include "python/requirement.hpp"
#include "util/sha256.hpp"
#include "util/temporary.hpp"

namespace stackpin {
namespace {

/// A link in an archive may lead anywhere on this machine.
std::string plain_text_of(const fs::path& path) {
  return fs::is_regular_file(fs::symlink_status(path)) ? read_file(path) : "";
}

/// setuptools lists them in sections named [EXTRA:MARKER], where either part may be absent.
Strings from_egg_info(const fs::path& folder) {
  Strings requirements;
  Strings conditions;
  for (const std::string& line : split_lines(plain_text_of(folder / "requires.txt"))) {
    if (line.starts_with('[') && line.ends_with(']')) {
      const Strings parts = split(line.substr(1, line.size() - 2), ':');
      conditions.clear();
      if (!parts[0].empty()) {
        conditions.push_back(fmt::format("extra == '{}'", parts[0]));
      }
      if (parts.size() > 1) {
        conditions.push_back("(" + parts[1] + ")");
      }
    } else if (!trim(line).empty()) {
      requirements.push_back(conditions.empty() ? line : line + " ; " + join(conditions, " and "));
    }
  }
  return requirements;
}

std::optional<Strings> from_unpacked_sdist(const fs::path& root) {
  std::optional<fs::path> egg_info;
  std::string metadata;
  for (fs::recursive_directory_iterator entry(root); entry != fs::end(entry); ++entry) {
    const fs::path folder = entry->path().parent_path();
    if (entry->path().filename() == "PKG-INFO" && entry.depth() == 1) {
      metadata = plain_text_of(entry->path());
    } else if (entry->path().filename() == "PKG-INFO" && folder.extension() == ".egg-info" &&
               (entry.depth() == 2 || folder.parent_path().filename() == "src")) {
      egg_info = folder;
    }
  }
  PackageFacts facts;
  read_metadata(metadata, facts);
  if (!facts.requirements.empty()) {
    return facts.requirements;
  }
  if (egg_info) {
    return from_egg_info(*egg_info);
  }
  // Only from version 2.2 on does a field's absence mean that there is none (PEP 643).
  constexpr std::string_view label = "Metadata-Version: ";
  const bool is_complete =
      metadata.starts_with(label) &&
      Version::parse_prefix(metadata.substr(label.size())).value_or(Version()) >= Version{2, 2} &&
      !contains(lowercase(metadata), "\ndynamic: requires-dist");
  return is_complete ? std::optional(Strings()) : std::nullopt;
}

/// uv refuses all its settings for one line that it cannot read, and would fetch an address.
std::optional<Strings> on_an_index(const Strings& lines) {
  Strings requirements;
  for (const std::string& line : lines) {
    const Requirement requirement = Requirement::parse(line);
    if (!requirement.source) {
      requirements.push_back(requirement.str());
    } else if (!contains(requirement.marker, "extra")) {
      return std::nullopt;
    }
  }
  return requirements;
}

}  // namespace

std::optional<Strings> recorded_requirements(const Download& sdist, const NetworkSettings& network,
                                             const Cache& cache) {
  if (!is_sha256_hex(sdist.sha256)) {
    return std::nullopt;
  }
  if (!fs::exists(cache.wheel(sdist.sha256))) {
    download_all({sdist}, cache, network);
  }
  const TemporaryFolder folder(cache.scratch());
  try {
    unpack_archive(cache.wheel(sdist.sha256), folder.path());
    const std::optional<Strings> lines = from_unpacked_sdist(folder.path());
    return lines ? on_an_index(*lines) : std::nullopt;
  } catch (const Error& error) {
    if (error.status() == Exit::interrupted || error.status() == Exit::undetermined) {
      throw;
    }
    return std::nullopt;
  }
}

std::string requirements_setting(const std::string& name, const std::string& version,
                                 const Strings& requirements) {
  toml::array lines;
  lines.insert(lines.end(), requirements.begin(), requirements.end());
  toml::table entry{{"name", name}, {"requires-dist", lines}};
  if (!version.empty()) {
    entry.insert("version", version);
  }
  std::ostringstream text;
  text << "\n[[dependency-metadata]]\n" << entry << "\n";
  return text.str();
}

}  // namespace stackpin
