#include "audit/obstacles.hpp"

#include <cxxabi.h>
#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "audit/loading.hpp"
#include "audit/rules.hpp"

namespace stackpin {
namespace {

std::string demangle(const std::string& symbol) {
  const std::unique_ptr<char, decltype(&std::free)> text(
      symbol.starts_with("_Z") ? abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr)
                               : nullptr,
      std::free);
  const std::string readable = text ? text.get() : symbol;
  return readable.size() > 120 ? readable.substr(0, 117) + "..." : readable;
}

/// Libraries often call pthread_create or dlopen without linking to what has it, and the symbol
/// then names no library. This machine's runtimes tell which names are theirs.
bool is_runtime_symbol(const std::string& symbol) {
  static const std::vector<void*> runtimes = [] {
    std::vector<void*> handles;
    for (const char* name :
         {"libc.so.6", "libm.so.6", "libpthread.so.0", "libdl.so.2", "librt.so.1", "libutil.so.1",
          "libstdc++.so.6", "libgcc_s.so.1", "libz.so.1"}) {
      handles.push_back(dlopen(name, RTLD_LAZY));
    }
    std::erase(handles, nullptr);
    return handles;
  }();
  return std::ranges::any_of(
      runtimes, [&](void* handle) { return dlsym(handle, symbol.c_str()) != nullptr; });
}

}  // namespace

bool is_taken_for_granted(const std::string& soname) {
  return matches_any(rules().runtime_libraries, soname) ||
         matches_any(rules().driver_libraries, soname);
}

Linker::Linker(const std::vector<PackageFacts>& packages, const Providers& providers,
               const System& system)
    : m_providers(providers), m_system(system) {
  for (const PackageFacts& package : packages) {
    for (const LibraryFacts& library : package.libraries) {
      m_exports.insert(m_exports.end(), library.exports.begin(), library.exports.end());
    }
  }
  std::ranges::sort(m_exports);
}

Obstacles Linker::inspect(const Provider& user) const {
  const LibraryFacts& library = *user.library;
  Obstacles obstacles = {.library = &library,
                         .is_plug_in = matches_any(rules().optional_files, library.path)};
  Found found;
  std::set<const PackageFacts*> others;
  bool all_were_read = true;
  for (const std::string& name : needs_of(library)) {
    if (is_taken_for_granted(name)) {
      continue;
    }
    const Provider* provider = m_providers.find(name, user);
    all_were_read &= provider != nullptr && !provider->library->exports.empty();
    if (provider != nullptr) {
      found[name] = provider;
      others.insert(provider->package);
    } else if (m_system.find(name) != Presence::present) {
      obstacles.missing.push_back(name);
      obstacles.is_plug_in |= matches_any(rules().optional_libraries, name);
    } else if (rules().package_of(name)) {
      obstacles.from_system.push_back(name);
    }
  }
  others.erase(user.package);
  // What one package links within itself, its makers have tested.
  if (!others.empty()) {
    find_undefined(found, others, all_were_read, obstacles);
  }
  return obstacles;
}

void Linker::find_undefined(const Found& found, const std::set<const PackageFacts*>& others,
                            bool all_were_read, Obstacles& obstacles) const {
  const LibraryFacts& library = *obstacles.library;
  Strings framework_symbols;
  for (const Framework& framework : frameworks()) {
    if (std::ranges::any_of(found, [&](const auto& entry) {
          return matches_any(framework.libraries, entry.first);
        })) {
      std::ranges::copy(framework.symbols, std::back_inserter(framework_symbols));
    }
  }
  for (const auto& [symbol, versioned_by] : library.imports) {
    if (has_symbol(m_exports, symbol)) {
      continue;
    }
    if (found.contains(versioned_by)) {
      obstacles.undefined.push_back(demangle(symbol));
      obstacles.suspects.insert(found.at(versioned_by)->package);
    } else if (versioned_by.empty() && (all_were_read || matches_any(framework_symbols, symbol)) &&
               !matches_any(rules().driver_symbols, symbol) && !is_runtime_symbol(symbol)) {
      obstacles.undefined.push_back(demangle(symbol));
      obstacles.is_for_another_release |= matches_any(framework_symbols, symbol);
      obstacles.suspects.insert(others.begin(), others.end());
    }
  }
  for (const auto& [name, versions] : library.linkage.needed_versions) {
    const auto* defined =
        found.contains(name) ? &found.at(name)->library->linkage.defined_versions : nullptr;
    for (const std::string& version : versions) {
      if (defined != nullptr && !defined->empty() && !defined->contains(version)) {
        obstacles.undefined.push_back(fmt::format("version {} of {}", version, name));
        obstacles.suspects.insert(found.at(name)->package);
      }
    }
  }
}

}  // namespace stackpin
