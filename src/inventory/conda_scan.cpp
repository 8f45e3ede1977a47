#include "inventory/conda_scan.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "archive/unpack.hpp"
#include "audit/facts_cache.hpp"
#include "formats/conda_files.hpp"
#include "util/glob.hpp"
#include "util/interrupt.hpp"
#include "util/parallel.hpp"

namespace stackpin {
namespace {

/// From site-packages. Empty for a file that no program of the environment loads.
std::string path_from_site(const std::string& path) {
  constexpr std::string_view site = "site-packages/";
  if (matches_any({"site-packages/*", "lib/python3*/site-packages/*"}, path)) {
    return path.substr(path.find(site) + site.size());
  }
  return matches_any({"*/stubs/*", "*/sysroot/*", "info/*", "cuda-compat/*"}, path)
             ? ""
             : "../../../" + path;
}

PackageFacts scan_conda_file(const CondaPackage& package, const Cache& cache) {
  const TemporaryFolder folder(cache.scratch());
  const fs::path root = folder.path() / "files";
  if (package.file.ends_with(".conda")) {
    unpack_archive(cache.wheel(package.sha256), folder.path() / "parts");
    const fs::directory_iterator parts(folder.path() / "parts");
    const auto content = std::ranges::find_if(parts, [](const fs::directory_entry& part) {
      return !part.is_symlink() && matches("pkg-*.tar.zst", part.path().filename());
    });
    if (content == fs::directory_iterator()) {
      throw Error(Exit::bad_input, "it holds no pkg-*.tar.zst");
    }
    unpack_archive(content->path(), root);
  } else {
    unpack_archive(cache.wheel(package.sha256), root);
  }
  PackageFacts facts;
  Strings names;
  for (const auto& entry : fs::recursive_directory_iterator(root)) {
    const std::string path = entry.is_symlink() || !entry.is_regular_file()
                                 ? ""
                                 : path_from_site(entry.path().lexically_relative(root));
    if (matches_any({"*.dist-info/METADATA", "*.egg-info/PKG-INFO"}, path) &&
        std::ranges::count(path, '/') == 1) {
      read_metadata(read_file(entry.path()), facts);
      names.push_back(facts.name);
    } else if (!path.empty() && is_audited_binary(path)) {
      // A toolchain's libgcc_s.so is a script for the linker.
      if (LibraryFacts library = scan_library_file(entry.path(), path); library.machine != 0) {
        facts.libraries.push_back(std::move(library));
      }
    }
  }
  std::ranges::sort(facts.libraries, {}, &LibraryFacts::path);
  // The solver has settled what it requires, under conda's names.
  return {.name = names.size() == 1 ? names[0] : "", .libraries = std::move(facts.libraries)};
}

}  // namespace

std::vector<PackageFacts> scan_conda_packages(const std::vector<PinnedCondaPackage>& packages,
                                              const NetworkSettings& network, const Cache& cache,
                                              bool discard) {
  std::vector<PackageFacts> all(packages.size());
  const auto key_of = [](const CondaPackage& package) {
    return LockedPackage{.name = package.file, .sha256 = package.sha256};
  };
  std::vector<std::size_t> unseen;
  std::uint64_t bytes = 0;
  for (std::size_t i = 0; i < packages.size(); ++i) {
    if (auto known = recall_facts(key_of(packages[i].package), cache)) {
      all[i] = std::move(*known);
    } else {
      unseen.push_back(i);
      bytes += packages[i].package.size;
    }
  }
  if (!unseen.empty()) {
    say(fmt::format("scanning {} ({})", count_of(unseen.size(), "conda package"),
                    human_size(bytes)));
  }
  Progress progress("scanning", bytes);
  parallel_for(unseen.size(), parallel_transfers, [&](std::size_t job) {
    const CondaPackage& package = packages[unseen[job]].package;
    const bool was_absent = !fs::exists(cache.wheel(package.sha256));
    try {
      download_file({package.file, packages[unseen[job]].url, package.sha256}, cache, network,
                    progress);
      all[unseen[job]] = scan_conda_file(package, cache);
      remember_facts(key_of(package), all[unseen[job]], cache);
    } catch (const Error& error) {
      throw_if_interrupted();
      all[unseen[job]].libraries = {{.path = package.file, .unreadable = error.what()}};
    }
    if (discard && was_absent) {
      fs::remove(cache.wheel(package.sha256));
    }
  });
  for (std::size_t i = 0; i < packages.size(); ++i) {
    const CondaPackage& package = packages[i].package;
    for (const std::string& name :
         {python_name_of_conda(package.name), all[i].name, packages[i].python_name, package.name}) {
      if (!name.empty()) {
        all[i].name = name;
        break;
      }
    }
    all[i].version = package.version;
  }
  return all;
}

}  // namespace stackpin
