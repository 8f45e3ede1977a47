#include "inventory/outside_site.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "binary/python_source.hpp"
#include "binary/record.hpp"
#include "model/paths.hpp"
#include "util/glob.hpp"

namespace stackpin {
namespace {

constexpr const char* audit_by_path = "audit its wheel, or each of its libraries by its path";

/// The folder that an editable install runs from. Empty for any other.
std::string editable_source(const std::string& direct_url) {
  const auto record = nlohmann::json::parse(direct_url, nullptr, false);
  const nlohmann::json::json_pointer editable("/dir_info/editable");
  const bool is_editable = record.is_object() && record.contains(editable) &&
                           record[editable] == true && record.contains("url") &&
                           record["url"].is_string();
  return is_editable ? percent_decode(replace_all(record["url"].get<std::string>(), "file://", ""))
                     : "";
}

class OutsideReader {
 public:
  OutsideReader(const fs::path& site, const FileFinder& finder, SiteFiles& files)
      : m_site((site / "").lexically_normal()), m_finder(finder), m_files(files) {}

  std::vector<Finding> read() {
    for (const auto& [path, text] : m_files.texts) {
      if (path.ends_with(".dist-info/METADATA") && std::ranges::count(path, '/') == 1) {
        read_package(fs::path(path).parent_path(), text);
      }
    }
    for (const auto& [path, text] : m_files.texts) {
      if (path.ends_with(".pth") && !contains(path, "/") && !m_explained.contains(path)) {
        read_path_file(path, text);
      }
    }
    return m_findings;
  }

 private:
  [[nodiscard]] std::string text_of(const std::string& path) const {
    const auto found = m_files.texts.find(path);
    return found != m_files.texts.end() ? found->second : "";
  }

  void read_package(const fs::path& dist_info, const std::string& metadata) {
    PackageFacts package;
    read_metadata(metadata, package);
    const std::string source = editable_source(text_of(dist_info / "direct_url.json"));
    Strings gone;
    for (const auto& [file, row] : parse_record(text_of(dist_info / "RECORD"))) {
      if (!source.empty()) {
        m_explained.insert(file);
      }
      if (!is_audited_binary(file) || m_files.libraries.contains(file)) {
        continue;
      }
      if (const auto library = m_finder.read_library(m_site / file)) {
        (m_files.libraries[file] = *library).path = file;
      } else if (!matches_any({"*/test/*", "*/tests/*"}, file)) {  // Slim images drop those.
        gone.push_back(file);
      }
    }
    if (!gone.empty()) {
      m_findings.push_back(
          {"unknown", Severity::warning, package.name,
           fmt::format("{}: its RECORD lists {}, which {} gone", package.title(),
                       join_some(gone, 2), gone.size() == 1 ? "is" : "are"),
           fmt::format("install {} again, unless you removed that on purpose", package.name)});
    }
    if (!source.empty()) {
      m_findings.push_back(
          {"unknown", Severity::warning, package.name,
           fmt::format("{} is an editable install, and its files in {} were not read",
                       package.title(), source),
           audit_by_path});
    }
  }

  void read_path_file(const std::string& name, const std::string& text) {
    for (const std::string& line : split_lines(text)) {
      if (line.starts_with("import ") && contains(line, "addsitedir(")) {
        m_findings.push_back({"unknown", Severity::warning, "",
                              name + " runs code that adds a folder, and that was not read",
                              audit_by_path});
      }
      const std::string place = (m_site / trim(line) / "").lexically_normal();
      // The folders within site-packages were read, but no archive was. Ours holds only pip.
      const bool is_read =
          place.starts_with(m_site.string()) && !matches_any({"*.egg/", "*.zip/"}, place);
      if (!is_read && place != paths::library + "/dist-packages/" &&
          m_finder.exists(place.substr(0, place.size() - 1))) {
        m_findings.push_back(
            {"unknown", Severity::warning, "",
             fmt::format("{} adds {} to Python's path, and that was not read", name, trim(line)),
             audit_by_path});
      }
    }
  }

  fs::path m_site;
  const FileFinder& m_finder;
  SiteFiles& m_files;
  /// The files of editable installs.
  std::set<std::string> m_explained;
  std::vector<Finding> m_findings;
};

}  // namespace

bool is_path_record(std::string_view path) {
  // PyTorch's checkpoints end in .pth too, but do not lie in that folder itself.
  const std::string_view folder = path.substr(0, path.rfind('/'));
  return path.ends_with(".dist-info/direct_url.json") ||
         (path.ends_with(".pth") && (folder == path || folder.ends_with("-packages")));
}

void add_record(const std::string& path, std::string text, SiteFiles& files) {
  if (is_python_source(path)) {
    files.sources[path] = pack_source(text);
  }
  files.texts[path] = std::move(text);
}

std::vector<Finding> look_outside_site(const fs::path& site, const std::string& settings,
                                       const FileFinder& finder, SiteFiles& files) {
  std::vector<Finding> findings = OutsideReader(site, finder, files).read();
  if (contains(settings, "include-system-site-packages = true")) {
    findings.push_back({"unknown", Severity::warning, "",
                        "the environment also uses the system's packages, which were not read",
                        "audit the folder of those too"});
  }
  return findings;
}

}  // namespace stackpin
