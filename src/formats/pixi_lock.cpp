#include <fmt/core.h>

#include <algorithm>

#include "formats/conda_files.hpp"
#include "formats/foreign_lock.hpp"
#include "formats/source_spelling.hpp"
#include "formats/yaml_reader.hpp"
#include "python/python_version.hpp"
#include "util/error.hpp"
#include "util/glob.hpp"
#include "util/spelling.hpp"

namespace stackpin {
namespace {

class PixiLock {
 public:
  explicit PixiLock(const ProjectRequest& request)
      : m_request(request),
        m_root(parse_yaml(read_user_text(request.path, Author::program), request.path)) {}

  Project read() {
    const std::uint64_t version = parse_unsigned(m_root["version"].text).value_or(0);
    if (version < 4 || version > 7) {
      fail(m_root, "this stackpin reads versions 4 to 7 of pixi.lock",
           "run `pixi lock`, or upgrade stackpin");
    }
    std::map<std::string, const YamlNode*> records;
    for (const YamlNode& record : m_root["packages"].items) {
      records[record["conda"].text + record["pypi"].text + record["url"].text +
              record["path"].text] = &record;
    }
    CondaEnvironment conda;
    std::vector<PinnedPackage> pins;
    for (const YamlNode& item : packages_of_platform(choose_environment()).items) {
      const std::string place = item["conda"].text + item["pypi"].text;
      if (place.empty() ||
          (!item["conda"].text.empty() && !matches_any({"*.conda", "*.tar.bz2"}, place))) {
        m_unread.push_back(fmt::format("pixi builds {} from source",
                                       item.items.empty() ? "a package" : item.items[0].text));
      } else if (!records.contains(place)) {
        fail(item, "no entry under `packages` describes this one",
             "restore the lock from version control, or run `pixi lock`");
      } else if (item["conda"].text.empty()) {
        pins.push_back(read_python_package(place, *records[place]));
      } else {
        conda.pins.push_back(read_conda_package(place, *records[place]));
      }
    }
    ForeignLock lock = {.requires_python = python_of(conda), .unselected = m_unselected};
    lock.packages = [pins](const MarkerValues& /*values*/, const Project& /*project*/) {
      return pins;
    };
    Project project = select_from_lock(lock, m_request);
    project.conda = std::move(conda);
    project.unread = m_unread;
    return project;
  }

 private:
  [[noreturn]] void fail(const YamlNode& node, const std::string& cause,
                         const std::string& hint) const {
    throw Error(Exit::bad_input,
                fmt::format("{}:{}: {}", m_request.path.string(),
                            std::max<std::size_t>(node.line, 1), cause),
                hint);
  }

  const YamlNode& choose_environment() {
    const std::string name = m_request.wanted.empty() ? "default" : join(m_request.wanted, ",");
    for (const YamlNode& environment : m_root["environments"].items) {
      m_unselected.push_back(environment.key);
    }
    if (std::erase(m_unselected, name) == 0) {
      fail(m_root["environments"], fmt::format("it has no environment '{}'", name),
           suggest(name, m_unselected));
    }
    return m_root["environments"][name];
  }

  /// From version 7 on, a platform may have a name of its own.
  [[nodiscard]] const YamlNode& packages_of_platform(const YamlNode& environment) const {
    const std::string subdir = m_request.platform == linux_amd64 ? "linux-64" : "linux-aarch64";
    Strings names = {subdir};
    for (const YamlNode& platform : m_root["platforms"].items) {
      if (platform["subdir"].text == subdir) {
        names.push_back(platform["name"].text);
      }
    }
    std::vector<const YamlNode*> lists;
    for (const YamlNode& list : environment["packages"].items) {
      if (std::ranges::count(names, list.key) > 0) {
        lists.push_back(&list);
      }
    }
    if (lists.size() != 1) {
      fail(environment,
           fmt::format("its environment '{}' has {} for {}", environment.key,
                       lists.empty() ? "no packages" : "several sets of packages", subdir),
           m_unselected.empty()
               ? "choose another platform"
               : "name another in brackets after the file: " + join(m_unselected, ", "));
    }
    return *lists[0];
  }

  static std::string python_of(const CondaEnvironment& conda) {
    for (const PinnedCondaPackage& pin : conda.pins) {
      if (pin.package.name == "python") {
        return fmt::format("=={}.*", release_of(pin.package.version).minor_series().str());
      }
    }
    return "";
  }

  [[nodiscard]] PinnedCondaPackage read_conda_package(const std::string& url,
                                                      const YamlNode& record) const {
    const std::string file = file_name_of(url);
    Strings parts =
        split(file.substr(0, file.rfind(file.ends_with(".conda") ? ".conda" : ".tar")), '-');
    parts.resize(std::max<std::size_t>(parts.size(), 3));
    PinnedCondaPackage pin = {
        {join({parts.begin(), parts.end() - 2}, "-"), parts[parts.size() - 2], parts.back(),
         fs::path(url).parent_path().filename(), file,
         parse_unsigned(record["size"].text).value_or(0), record["sha256"].text},
        contains(url, "://") ? url : "file://" + fs::absolute(m_request.folder() / url).string()};
    if (!is_well_formed(pin.package)) {
      fail(record, fmt::format("{:.200} has no SHA-256, or an odd name", file),
           "restore the lock from version control, or run `pixi lock`");
    }
    for (const YamlNode& spec : record["depends"].items) {
      pin.depends.push_back(CondaSpec::parse(spec.text).name);
    }
    for (const YamlNode& purl : record["purls"].items) {
      if (purl.text.starts_with("pkg:pypi/") && pin.python_name.empty()) {
        pin.python_name = normalize_name(split(file_name_of(purl.text), '@').at(0));
      }
    }
    return pin;
  }

  [[nodiscard]] PinnedPackage read_python_package(const std::string& place,
                                                  const YamlNode& record) const {
    PinnedPackage pin = {.name = record["name"].text,
                         .version = record["version"].text,
                         .index = record["index"].text};
    try {
      const std::string sha256 =
          record["sha256"].text.empty() ? "" : sha256_in("sha256:" + record["sha256"].text);
      const PinnedFile file = {file_name_of(place), place, sha256};
      if (place.starts_with("git+")) {
        const std::size_t mark = place.rfind('#');
        pin.source = mark == std::string::npos ? Source::parse(place)
                                               : git_source(place, place.substr(mark + 1), "");
      } else if (place.starts_with("direct+")) {
        pin.source = archive_source(place.substr(place.find('+') + 1), sha256, "");
      } else if (!contains(place, "://")) {
        pin.source = local_source(place, m_request.folder());
      } else if (file.name.ends_with(".whl")) {
        pin.wheels = {file};
      } else {
        pin.sdist = file;
      }
    } catch (const Error& error) {
      fail(record, error.what(), error.hint());
    }
    return pin;
  }

  const ProjectRequest& m_request;
  YamlNode m_root;
  Strings m_unselected;
  Strings m_unread;
};

}  // namespace

Project read_pixi_lock(const ProjectRequest& request) {
  return PixiLock(request).read();
}

}  // namespace stackpin
