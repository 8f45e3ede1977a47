#include "inventory/image_scan.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "audit/rules.hpp"
#include "base/root_files.hpp"
#include "binary/python_source.hpp"
#include "formats/lock_format.hpp"
#include "inventory/outside_site.hpp"
#include "oci/manifest_reader.hpp"
#include "util/console.hpp"

namespace stackpin {
namespace {

using Node = RootFiles::Node;

/// The length of the path up to and with "site-packages/", or 0.
std::size_t site_prefix_length(const std::string& path) {
  for (const std::string_view folder : {"/site-packages/", "/dist-packages/"}) {
    if (const std::size_t at = path.find(folder); at != std::string::npos) {
      return at + folder.size();
    }
  }
  return 0;
}

Keep interest_of_audit(const std::string& path) {
  const bool is_in_site = site_prefix_length(path) != 0;
  if (is_in_site && is_python_source(path) && !is_path_record(path)) {
    return Keep::source;
  }
  if (is_audited_binary(path)) {
    return Keep::library;
  }
  if (is_package_record(path) || is_path_record(path) || path == lock_path_in_image ||
      path.ends_with("/pyvenv.cfg")) {
    return Keep::content;
  }
  return may_be_tool(path) || path.ends_with(".egg") ? Keep::name : Keep::none;
}

void note_system_library(const std::string& path, const Node& node, Installed& installed) {
  const std::string name = fs::path(path).filename();
  installed.system.sonames.insert(name);
  // Tools under /opt bring copies that the loader never sees.
  const bool is_loaded = matches_any(
      {"/lib*", "/usr/lib*", "/usr/local/lib*", "*conda*/lib/*", "*forge*/lib/*"}, path);
  if (!node.library || !is_loaded || (name != "libc.so.6" && name != "libstdc++.so.6")) {
    return;
  }
  std::optional<Version>& newest = name == "libc.so.6" ? installed.glibc : installed.glibcxx;
  newest = std::max(newest, newest_glibc_version(*node.library));
}

std::size_t count_gpu_libraries(const SiteFiles& site) {
  return static_cast<std::size_t>(std::ranges::count_if(
      site.libraries, [](const auto& entry) { return !entry.second.linked_code.empty(); }));
}

void add_to_site(const std::string& name, const Node& node, SiteFiles& site) {
  if (node.library) {
    (site.libraries[name] = *node.library).path = name;
  } else if (is_package_record(name) || is_path_record(name)) {
    add_record(name, node.content, site);
  } else if (is_python_source(name)) {
    site.sources[name] = node.content;
  }
}

/// Adds the file at `path`, or those of the folder that it is a link to.
void add_through_links(const RootFiles& files, const std::string& path, const std::string& name,
                       SiteFiles& site) {
  if (const Node* node = files.find(path)) {
    add_to_site(name, *node, site);
    return;
  }
  const std::string folder = files.resolve(path) + "/";
  for (auto inner = files.nodes().lower_bound(folder);
       inner != files.nodes().end() && inner->first.starts_with(folder) &&
       !path.starts_with(folder);
       ++inner) {
    if (const Node* node = files.find(inner->first)) {
      add_to_site(name + inner->first.substr(folder.size() - 1), *node, site);
    }
  }
}

bool has_library_below(const RootFiles& files, const std::string& folder) {
  const std::string start = files.resolve(folder);
  // '0' is the character after '/'.
  return folder.starts_with('/') && !start.empty() &&
         std::any_of(files.nodes().lower_bound(start + "/"), files.nodes().lower_bound(start + "0"),
                     [](const auto& entry) { return entry.second.library.has_value(); });
}

void note_unaudited(const std::string& what, Installed& installed) {
  installed.findings.push_back({"unknown", Severity::warning, "", what + ", and was not audited",
                                "copy that folder out of the image, and audit it"});
}

void note_other_sites(const RootFiles& files, const std::map<std::string, SiteFiles>& sites,
                      const std::string& main_site, bool is_virtual, const Base& image,
                      Installed& installed) {
  for (const auto& [folder, site] : sites) {
    // A virtual environment may be layered over another.
    for (const auto& [path, library] : site.libraries) {
      installed.system.sonames.insert(fs::path(path).filename());
    }
    // Any Python that is not in a virtual environment also reads its user's packages.
    const bool is_users = !is_virtual && contains(folder, "/.local/lib/");
    if (folder != main_site && (count_gpu_libraries(site) > 0 || is_users)) {
      note_unaudited(folder + (is_users ? " also has packages" : " also has GPU code"), installed);
    }
  }
  for (const std::string& folder : split_words(variable_of(image, "PYTHONPATH"), ":")) {
    if (has_library_below(files, folder) && files.resolve(folder) != files.resolve(main_site)) {
      note_unaudited(folder + " is on PYTHONPATH and has libraries", installed);
    }
  }
}

FileFinder files_of_image(const RootFiles& files) {
  return {[&](const std::string& path) {
            const Node* node = files.find(path);
            return node != nullptr ? node->library : std::nullopt;
          },
          [&](const std::string& path) {
            return files.has_folder(path) || files.find(path) != nullptr;
          }};
}

}  // namespace

Installed scan_image(const std::vector<fs::path>& layers, const Base& image, const Cache& cache) {
  say("scanning " + count_of(layers.size(), "layer"));
  const RootFiles files(layers, interest_of_audit, cache);
  Installed installed;
  std::map<std::string, SiteFiles> sites;
  for (const auto& [path, entry] : files.nodes()) {
    const Node* target = files.find(path);
    const Node& node = target != nullptr ? *target : entry;
    const std::size_t prefix = site_prefix_length(path);
    if (path == lock_path_in_image) {
      installed.lock = parse_lock_file(node.content, "the image's lock");
    } else if (prefix == 0 && is_library_name(path)) {
      note_system_library(path, node, installed);
    } else if (prefix != 0) {
      add_through_links(files, path, path.substr(prefix), sites[path.substr(0, prefix)]);
    }
  }
  std::erase_if(sites, [](const auto& site) {
    return site.second.texts.empty() && site.second.libraries.empty() &&
           site.second.sources.empty();
  });
  const auto main_site = std::ranges::max_element(sites, {}, [](const auto& site) {
    return std::tuple(count_gpu_libraries(site.second), site.first.starts_with("/opt/venv/"),
                      site.second.texts.size());
  });
  if (main_site == sites.end()) {
    throw Error(Exit::bad_input, "the image has no installed Python packages",
                "audit a library in it by its path");
  }
  say("auditing " + main_site->first);
  const Node* file_of_settings = files.find(prefix_of_site(main_site->first) / "pyvenv.cfg");
  const std::string settings = file_of_settings != nullptr ? file_of_settings->content : "";
  installed.findings =
      look_outside_site(main_site->first, settings, files_of_image(files), main_site->second);
  const std::string platform_of_image = platform_name(image);
  for (const Platform& platform : {linux_amd64, linux_arm64}) {
    if (platform_of_image == platform.name) {
      installed.system.machine = platform.machine;
    }
  }
  installed.packages = group_by_package(main_site->second);
  installed.python =
      installed.lock ? installed.lock->stack.python : python_of_site(main_site->first);
  find_tools({[&](const std::string& path) { return files.file_at(path); },
              [&](const std::string& name) { return variable_of(image, name); }},
             main_site->first, settings, installed);
  // Our own images hide the base's packages.
  installed.system.has_other_modules =
      sites.size() > 1 && (!installed.lock || installed.lock->parent_environment() != nullptr);
  note_other_sites(files, sites, main_site->first, !settings.empty(), image, installed);
  return installed;
}

}  // namespace stackpin
