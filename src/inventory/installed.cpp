#include "inventory/installed.hpp"

#include <fmt/core.h>
#include <gnu/libc-version.h>

#include <algorithm>
#include <span>

#include "audit/rules.hpp"
#include "binary/python_source.hpp"
#include "binary/record.hpp"
#include "inventory/outside_site.hpp"
#include "python/requirement.hpp"
#include "util/environment.hpp"
#include "util/parallel.hpp"

namespace stackpin {
namespace {

std::vector<fs::path> entries_of(const fs::path& folder) {
  std::error_code unreadable;
  std::vector<fs::path> entries(fs::directory_iterator(folder, unreadable), {});
  std::ranges::sort(entries);
  return entries;
}

std::size_t count_packages(const fs::path& folder) {
  return static_cast<std::size_t>(
      std::ranges::count(entries_of(folder), ".dist-info", &fs::path::extension));
}

/// Those that hold packages, the fullest first.
std::vector<fs::path> find_site_packages(const fs::path& folder) {
  std::vector<fs::path> candidates = {folder};
  for (const char* lib : {"lib", "lib64", "local/lib"}) {
    for (const fs::path& python : entries_of(folder / lib)) {
      candidates.insert(candidates.end(), {python / "site-packages", python / "dist-packages"});
    }
  }
  std::set<fs::path> seen;
  std::erase_if(candidates, [&](const fs::path& site) {
    return count_packages(site) == 0 || !seen.insert(fs::canonical(site)).second;
  });
  std::ranges::stable_sort(candidates, std::greater(), count_packages);
  return candidates;
}

/// It follows a link to a folder, but not one that leads back to where the walk has come from.
SiteFiles read_site(const fs::path& site) {
  SiteFiles files;
  Strings libraries;
  // The real place of each link on the way to the current entry, by its depth.
  std::map<int, std::string> links;
  for (fs::recursive_directory_iterator walk(site, fs::directory_options::follow_directory_symlink);
       walk != fs::recursive_directory_iterator(); ++walk) {
    const std::string path = walk->path().lexically_relative(site);
    links.erase(links.lower_bound(walk.depth()), links.end());
    std::error_code broken;
    if (walk->is_symlink() && walk->is_directory(broken)) {
      const std::string target = fs::canonical(*walk) / "";
      links[walk.depth()] = fs::canonical(walk->path().parent_path()) / "";
      if (std::ranges::any_of(links,
                              [&](const auto& link) { return link.second.starts_with(target); })) {
        walk.disable_recursion_pending();
      }
    } else if (!walk->is_regular_file(broken)) {
      // A link in a loop would end the walk.
      if (walk->is_symlink()) {
        walk.disable_recursion_pending();
      }
    } else if (is_package_record(path) || is_path_record(path)) {
      add_record(path, read_user_bytes(*walk, Author::program), files);
    } else if (is_python_source(path)) {
      files.sources[path] =
          walk->file_size() <= largest_python_source ? pack_source(read_file(*walk)) : "";
    } else if (is_audited_binary(path)) {
      libraries.push_back(path);
      files.libraries[path] = {};
    }
  }
  parallel_for(libraries.size(), available_processors(), [&](std::size_t i) {
    files.libraries.at(libraries[i]) = scan_library_file(site / libraries[i], libraries[i]);
  });
  return files;
}

FileFinder files_of_this_machine() {
  return {[](const std::string& path) {
            std::error_code absent;
            return fs::is_regular_file(path, absent) ? std::optional(scan_library_file(path, path))
                                                     : std::nullopt;
          },
          [](const std::string& path) {
            std::error_code absent;
            return fs::exists(path, absent);
          }};
}

System libraries_of_this_machine(const fs::path& prefix) {
  System system;
  Strings folders = split_words(get_env("LD_LIBRARY_PATH").value_or(""), ":");
  folders.push_back(prefix / "lib");
  for (const std::string& folder : folders) {
    for (const fs::path& path : entries_of(folder)) {
      system.sonames.insert(path.filename());
    }
  }
  // The loader's cache ends in a table of the paths that it knows.
  constexpr const char* loader_cache = "/etc/ld.so.cache";
  for (const std::string& text :
       split(fs::exists(loader_cache) ? read_file(loader_cache) : "", '\0')) {
    if (is_library_name(text)) {
      system.sonames.insert(fs::path(text).filename());
    }
  }
  return system;
}

ToolFinder tools_of_this_machine(const fs::path& prefix) {
  return {[](const std::string& path) {
            std::error_code absent;
            return fs::is_regular_file(path, absent) ? fs::canonical(path, absent).string() : "";
          },
          [prefix](const std::string& name) {
            // Activating the environment puts its own programs first.
            return (name == "PATH" ? (prefix / "bin").string() + ":" : "") +
                   get_env(name).value_or("");
          }};
}

}  // namespace

bool is_package_record(std::string_view path) {
  return path.ends_with(".dist-info/METADATA") || path.ends_with(".dist-info/RECORD");
}

Version python_of_site(const std::string& folder) {
  constexpr std::string_view mark = "/python";
  const std::size_t at = folder.rfind("/python3.");
  return at == std::string::npos
             ? Version()
             : Version::parse_prefix(folder.substr(at + mark.size())).value_or(Version());
}

fs::path prefix_of_site(const fs::path& site) {
  return (site / "../../..").lexically_normal();
}

void find_tools(const ToolFinder& finder, const std::string& site, const std::string& settings,
                Installed& installed) {
  System& system = installed.system;
  system.programs = finder.compilers();
  if (installed.python.size() == 0) {
    system.unsure.insert(tools::python_headers);
    return;
  }
  // Only Debian's Python reads dist-packages, and pip installs for it under /usr/local.
  std::string bin = contains(site, "/dist-packages") ? "/usr/bin" : prefix_of_site(site) / "bin";
  for (const std::string& line : split_lines(settings)) {
    if (const Strings parts = split(line, '='); parts.size() == 2 && trim(parts[0]) == "home") {
      bin = trim(parts[1]);
    }
  }
  const std::string name = "python" + installed.python.minor_series().str();
  const std::string program = finder.file_at(fs::path(bin) / name);
  system.headers_package = program.starts_with("/usr/bin/") ? fmt::format("lib{}-dev", name) : "";
  if (finder.has_python_headers(bin, installed.python)) {
    system.programs.insert(tools::python_headers);
  } else if (program.empty()) {
    // Its Python is elsewhere, as for packages that were installed with --user.
    system.unsure.insert(tools::python_headers);
  }
}

std::vector<PackageFacts> group_by_package(const SiteFiles& files) {
  std::vector<PackageFacts> packages;
  std::set<std::string> owned;
  for (const auto& [path, text] : files.texts) {
    // Deeper ones belong to packages that another has vendored.
    if (!path.ends_with("/METADATA") || std::ranges::count(path, '/') != 1) {
      continue;
    }
    PackageFacts& package = packages.emplace_back();
    read_metadata(text, package);
    const auto record = files.texts.find(fs::path(path).replace_filename("RECORD"));
    for (const auto& [file, row] :
         parse_record(record != files.texts.end() ? record->second : "")) {
      package.files[file] = symbol_hash(row.hash);
      if (const auto library = files.libraries.find(file); library != files.libraries.end()) {
        package.libraries.push_back(library->second);
        owned.insert(file);
      } else if (const auto source = files.sources.find(file); source != files.sources.end()) {
        package.sources.insert(*source);
        owned.insert(file);
      }
    }
  }
  // Conda and Debian install some packages without a RECORD. Their folder's name must do.
  for (const auto& [path, library] : files.libraries) {
    if (!owned.contains(path)) {
      const std::string name = normalize_name(path.substr(0, path.find_first_of("/.")));
      const auto package = std::ranges::find(packages, name, &PackageFacts::name);
      (package != packages.end() ? *package : packages.emplace_back(PackageFacts{name}))
          .libraries.push_back(library);
    }
  }
  PackageFacts unlisted;
  std::ranges::copy_if(files.sources, std::inserter(unlisted.sources, unlisted.sources.end()),
                       [&](const auto& source) { return !owned.contains(source.first); });
  if (!unlisted.sources.empty()) {
    packages.push_back(std::move(unlisted));
  }
  std::ranges::stable_sort(packages, {}, &PackageFacts::name);
  return packages;
}

bool has_installed_packages(const fs::path& folder) {
  return !find_site_packages(folder).empty();
}

Installed scan_environment(const fs::path& folder) {
  const std::vector<fs::path> sites = find_site_packages(folder);
  if (sites.empty()) {
    throw Error(Exit::bad_input,
                fmt::format("{} holds no installed Python packages", folder.string()),
                "give a project's folder, a virtual environment, a prefix, a site-packages folder "
                "or an OCI layout");
  }
  const fs::path& site = sites[0];
  SiteFiles files = read_site(site);
  const fs::path prefix = fs::weakly_canonical(site / "../../..");
  const Version glibc = Version::parse_prefix(gnu_get_libc_version()).value_or(Version());
  // A conda environment has a newer libstdc++ of its own.
  const bool has_own_runtime = fs::exists(prefix / "lib/libstdc++.so.6");
  const std::string settings =
      fs::is_regular_file(prefix / "pyvenv.cfg") ? read_file(prefix / "pyvenv.cfg") : "";
  std::vector<Finding> findings =
      look_outside_site(fs::absolute(site), settings, files_of_this_machine(), files);
  for (const fs::path& other : std::span(sites).subspan(1)) {
    findings.push_back({"unknown", Severity::warning, "",
                        fmt::format("{} also has packages, and was not audited", other.string()),
                        "audit that folder too"});
  }
  Installed installed = {
      .packages = group_by_package(files),
      .system = libraries_of_this_machine(prefix),
      .python = python_of_site(fs::absolute(site)),
      .glibc = glibc,
      .glibcxx = has_own_runtime ? std::nullopt : std::optional(rules().glibcxx_with(glibc)),
      .findings = std::move(findings)};
  installed.system.machine = native_platform.machine;
  installed.system.has_other_modules =
      settings.empty() || contains(settings, "include-system-site-packages = true");
  find_tools(tools_of_this_machine(prefix), fs::absolute(site), settings, installed);
  return installed;
}

}  // namespace stackpin
