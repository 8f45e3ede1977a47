#include "native/fabric_plugin.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/root_files.hpp"
#include "binary/library_facts.hpp"
#include "fetch/conda_files.hpp"
#include "fetch/fabric_archive.hpp"
#include "fetch/source_tree.hpp"
#include "layers/forwarding_library.hpp"
#include "layers/plugin_archive.hpp"
#include "model/fabric.hpp"
#include "model/paths.hpp"

namespace stackpin {
namespace {

constexpr const char* libfabric_name = "libfabric.so.1";

/// It logs "Initializing aws-ofi-nccl 1.17.2".
std::optional<Version> version_in(std::string_view library) {
  constexpr std::string_view mark = "aws-ofi-nccl ";
  for (std::size_t at = library.find(mark); at != std::string_view::npos;
       at = library.find(mark, at + 1)) {
    if (auto version = Version::parse_prefix(library.substr(at + mark.size(), 20))) {
      return version;
    }
  }
  return std::nullopt;
}

// Each is linked, or opened by this name, only by a libfabric that has that part.
bool has_efa(std::string_view libfabric) {
  return contains(libfabric, "libefa.so");
}

bool has_cuda(std::string_view libfabric) {
  return contains(libfabric, "libcuda.so") || contains(libfabric, "libcudart.so");
}

struct Candidate {
  std::string member;
  LibraryFacts facts;
  std::optional<Version> version;
  /// The newest that it needs.
  Version glibc;
  /// The archive's own, where it can do what conda-forge's cannot.
  std::optional<LibraryFacts> libfabric;

  /// What the image gets from the archive.
  [[nodiscard]] std::vector<const LibraryFacts*> libraries() const {
    return libfabric ? std::vector{&facts, &*libfabric} : std::vector{&facts};
  }

  [[nodiscard]] decltype(FabricPlugin::needs) needs() const {
    decltype(FabricPlugin::needs) all;
    for (const LibraryFacts* library : libraries()) {
      for (const std::string& soname : library->linkage.needed) {
        all.try_emplace(soname);
      }
      for (const auto& [soname, versions] : library->linkage.needed_versions) {
        all[soname].insert(versions.begin(), versions.end());
      }
    }
    if (libfabric) {
      all.erase(libfabric_name);
    }
    return all;
  }
};

Candidate describe(const PluginBuild& build) {
  Candidate candidate = {build.member, scan_library(build.member, build.library),
                         version_in(build.library)};
  if (has_efa(build.libfabric) && has_cuda(build.libfabric)) {
    LibraryFacts libfabric = scan_library(libfabric_name, build.libfabric);
    if (libfabric.machine == candidate.facts.machine && !libfabric.corrupt) {
      candidate.libfabric = std::move(libfabric);
    }
  }
  for (const auto& [library, versions] : candidate.needs()) {
    for (const std::string& version : versions) {
      if (version.starts_with("GLIBC_")) {
        candidate.glibc =
            std::max(candidate.glibc, Version::parse(version.substr(6)).value_or(Version()));
      }
    }
  }
  return candidate;
}

/// Of those that the base's glibc runs: one with its own libfabric, then the newest, then the one
/// that asks least of the base.
Candidate choose_build(const fs::path& archive, const Lock& lock) {
  std::vector<Candidate> candidates;
  std::ranges::transform(read_plugin_builds(archive), std::back_inserter(candidates), describe);
  const std::size_t others = std::erase_if(candidates, [&](const Candidate& candidate) {
    return candidate.facts.machine != elf_machine(lock.stack.platform) || candidate.facts.corrupt;
  });
  if (candidates.empty()) {
    throw Error(
        Exit::bad_input,
        others == 0
            ? "it holds no libnccl-net-ofi.so or libnccl-net.so"
            : fmt::format("no plug-in in it is a sound library for {}", lock.stack.platform.name),
        "give AWS's EFA installer from 1.39 on, or a tar file of an installed aws-ofi-nccl");
  }
  const auto rank = [&](const Candidate& own, const Candidate& other) {
    return std::tuple(own.glibc > lock.glibc, !own.libfabric, other.version,
                      contains(own.member, "-ngc"), own.glibc, own.member);
  };
  return std::ranges::min(
      candidates, [&](const Candidate& a, const Candidate& b) { return rank(a, b) < rank(b, a); });
}

/// The libraries of the lock's conda packages, each read when it is first asked for.
class CondaLibraries {
 public:
  CondaLibraries(const Lock& lock, const Cache& cache)
      : m_files(RootFiles::of({fetch_conda_layer(lock, cache)}, what_to_keep, cache)) {}

  [[nodiscard]] const RootFiles::Node* find(const std::string& soname) const {
    return m_files.find(fmt::format("{}/lib/{}", paths::conda, soname));
  }

  /// Null for one that is not there.
  const LibraryFacts* facts(const std::string& soname) {
    const RootFiles::Node* node = find(soname);
    if (node == nullptr || node->content.empty()) {
      return nullptr;
    }
    if (!m_facts.contains(soname)) {
      m_facts[soname] = scan_library(soname, node->content);
    }
    return &m_facts[soname];
  }

 private:
  /// ICU comes in by way of hwloc and libxml2, and is the one of them all that is C++.
  static Keep what_to_keep(const std::string& path) {
    const std::string name = fs::path(path).filename();
    const bool is_wanted = conda_package_with(name) || name.starts_with("libicuuc.");
    return is_library_name(name) && is_wanted ? Keep::content : Keep::none;
  }

  RootFiles m_files;
  std::map<std::string, LibraryFacts> m_facts;
};

/// A process has one libstdc++, which is the base's by the time that NCCL starts.
void add_cxx_needs(const std::string& soname, CondaLibraries& conda, std::set<std::string>& seen,
                   FabricPlugin& plugin) {
  const LibraryFacts* library = seen.insert(soname).second ? conda.facts(soname) : nullptr;
  if (library == nullptr) {
    return;
  }
  if (const auto cxx = library->linkage.needed_versions.find("libstdc++.so.6");
      cxx != library->linkage.needed_versions.end()) {
    plugin.needs[cxx->first].insert(cxx->second.begin(), cxx->second.end());
  }
  for (const std::string& next : library->linkage.needed) {
    add_cxx_needs(next, conda, seen, plugin);
  }
}

void find_unmet(const LibraryFacts& user, const std::string& soname, const LibraryFacts* library,
                std::set<std::string>& unmet) {
  if (library == nullptr) {
    unmet.insert(soname);
    return;
  }
  if (const auto asked = user.linkage.needed_versions.find(soname);
      asked != user.linkage.needed_versions.end()) {
    for (const std::string& version : asked->second) {
      if (!library->linkage.defined_versions.contains(version)) {
        unmet.insert(fmt::format("version {} of {}", version, soname));
      }
    }
  }
  for (const auto& [symbol, versioned_by] : user.imports) {
    if (versioned_by == soname && !has_symbol(library->exports, symbol)) {
      unmet.insert(fmt::format("{} in {}", symbol, soname));
    }
  }
}

}  // namespace

FabricPlugin pin_fabric_plugin(const Lock& lock, const Lock& kept, const Cache& cache) {
  const Source source = plugin_source(lock.stack);
  try {
    std::string pin =
        kept.fabric && kept.stack.fabric == lock.stack.fabric ? kept.fabric->sha256 : "";
    if (source.kind == Source::Kind::path) {
      pin = pin_of_path(source, lock.stack.folder);
    }
    if (kept.fabric && kept.fabric->sha256 == pin && kept.glibc == lock.glibc &&
        kept.stack.platform == lock.stack.platform) {
      return *kept.fabric;
    }
    const Candidate build = choose_build(pin_plugin_archive(lock.stack, pin, cache), lock);
    return {pin, build.member, build.version, build.needs()};
  } catch (const Error& error) {
    throw error.at("fabric_plugin " + source.location);
  }
}

void link_fabric_plugin(FabricPlugin& plugin, const Lock& lock, const Cache& cache) {
  const Candidate build = choose_build(fetch_plugin_archive(lock, cache), lock);
  CondaLibraries conda(lock, cache);
  plugin.unmet.clear();
  plugin.needs = build.needs();
  std::set<std::string> seen;
  for (const LibraryFacts* user : build.libraries()) {
    for (const std::string& soname : user->linkage.needed) {
      if (soname == libfabric_name && build.libfabric) {
        find_unmet(*user, soname, &*build.libfabric, plugin.unmet);
      } else if (conda_package_with(soname)) {
        find_unmet(*user, soname, conda.facts(soname), plugin.unmet);
        add_cxx_needs(soname, conda, seen, plugin);
      }
    }
  }
  const RootFiles::Node* libfabric = conda.find(libfabric_name);
  const std::string_view code = libfabric != nullptr ? libfabric->content : std::string_view();
  plugin.libfabric_has_efa = build.libfabric || has_efa(code);
  plugin.libfabric_has_cuda = build.libfabric || has_cuda(code);
}

}  // namespace stackpin
