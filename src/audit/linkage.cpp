#include "audit/linkage.hpp"

#include <cxxabi.h>
#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "audit/coexistence.hpp"
#include "audit/package_support.hpp"
#include "audit/providers.hpp"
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

Strings needs_of(const LibraryFacts& library) {
  Strings needs = library.linkage.needed;
  for (const OpenedLibraries& rule : rules().opens) {
    if (matches(rule.path, library.path)) {
      needs.insert(needs.end(), rule.libraries.begin(), rule.libraries.end());
    }
  }
  return needs;
}

/// What keeps one library from loading.
struct Obstacles {
  const LibraryFacts* library;
  Strings missing;
  /// CUDA libraries that the system supplies, and that were therefore not audited.
  Strings from_system;
  Strings undefined;
  std::set<const PackageFacts*> other_packages;
  /// Those that should have had the undefined symbols.
  std::set<const PackageFacts*> suspects;
  /// It needs something that only its users would have.
  bool is_plug_in = false;
};

class LinkChecker {
 public:
  LinkChecker(const std::vector<PackageFacts>& packages, const System& system)
      : m_system(system), m_providers(packages) {
    std::map<std::uint16_t, std::size_t> machines = {{0, 0}};
    for (const PackageFacts& package : packages) {
      for (const LibraryFacts& library : package.libraries) {
        machines[library.machine] += library.machine != 0 ? 1 : 0;
        m_exports.insert(m_exports.end(), library.exports.begin(), library.exports.end());
      }
    }
    std::ranges::sort(m_exports);
    m_machine = std::ranges::max_element(machines, {}, [](const auto& entry) {
                  return entry.second;
                })->first;
  }

  void check(const PackageFacts& package, std::vector<Finding>& findings) const {
    std::vector<Obstacles> blocked;
    std::set<std::string> working_variants;
    for (const LibraryFacts& library : package.libraries) {
      // Some wheels also carry helpers for other processors.
      if (library.machine != m_machine) {
        continue;
      }
      Obstacles obstacles = inspect(package, library);
      if (obstacles.missing.empty() && obstacles.undefined.empty() &&
          obstacles.from_system.empty()) {
        working_variants.insert(variant_key(library.path));
      } else if (!obstacles.is_plug_in) {
        blocked.push_back(std::move(obstacles));
      }
    }
    std::erase_if(blocked, [&](const Obstacles& o) {
      return working_variants.contains(variant_key(o.library->path));
    });
    report_libraries(package, blocked, findings);
    report_symbols(package, blocked, findings);
  }

 private:
  [[nodiscard]] Obstacles inspect(const PackageFacts& package, const LibraryFacts& library) const {
    Obstacles obstacles = {.library = &library,
                           .is_plug_in = matches_any(rules().optional_files, library.path)};
    std::map<std::string, const Provider*> found;
    bool all_were_read = true;
    for (const std::string& name : needs_of(library)) {
      if (matches_any(rules().runtime_libraries, name) ||
          matches_any(rules().driver_libraries, name)) {
        continue;
      }
      const Provider* provider = m_providers.find(name, {&package, &library});
      all_were_read &= provider != nullptr && !provider->library->exports.empty();
      if (provider != nullptr) {
        found[name] = provider;
        obstacles.other_packages.insert(provider->package);
      } else if (m_system.find(name) != Presence::present) {
        obstacles.missing.push_back(name);
        obstacles.is_plug_in |=
            matches_any(rules().optional_libraries, name) && !rules().is_essential(library.path);
      } else if (rules().package_of(name)) {
        obstacles.from_system.push_back(name);
      }
    }
    obstacles.other_packages.erase(&package);
    // What one package links within itself, its makers have tested.
    if (!obstacles.other_packages.empty()) {
      find_undefined(library, found, all_were_read, obstacles);
    }
    return obstacles;
  }

  void find_undefined(const LibraryFacts& library,
                      const std::map<std::string, const Provider*>& found, bool all_were_read,
                      Obstacles& obstacles) const {
    Strings framework_symbols;
    for (const Framework& framework : frameworks()) {
      if (std::ranges::any_of(found, [&](const auto& entry) {
            return matches_any(framework.libraries, entry.first);
          })) {
        std::ranges::copy(framework.symbols, std::back_inserter(framework_symbols));
      }
    }
    for (const auto& [symbol, versioned_by] : library.imports) {
      if (std::ranges::binary_search(m_exports, symbol_hash(symbol))) {
        continue;
      }
      if (found.contains(versioned_by)) {
        obstacles.undefined.push_back(demangle(symbol));
        obstacles.suspects.insert(found.at(versioned_by)->package);
      } else if (versioned_by.empty() &&
                 (all_were_read || matches_any(framework_symbols, symbol)) &&
                 !matches_any(rules().driver_symbols, symbol) && !is_runtime_symbol(symbol)) {
        obstacles.undefined.push_back(demangle(symbol));
        obstacles.suspects.insert(obstacles.other_packages.begin(), obstacles.other_packages.end());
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

  void report_libraries(const PackageFacts& package, const std::vector<Obstacles>& blocked,
                        std::vector<Finding>& findings) const {
    // Each maps a library to the first file that needs it.
    std::map<std::string, std::string> from_wheels;
    std::map<std::string, std::string> others;
    std::map<std::string, std::string> from_system;
    std::set<std::string> packages_to_add;
    for (const Obstacles& obstacles : blocked) {
      for (const std::string& name : obstacles.missing) {
        const auto provider = rules().package_of(name);
        (provider ? from_wheels : others).emplace(name, obstacles.library->path);
        packages_to_add.insert(provider.value_or(""));
      }
      for (const std::string& name : obstacles.from_system) {
        from_system.emplace(name, obstacles.library->path);
      }
    }
    packages_to_add.erase("");
    const auto report = [&](const auto& libraries, const char* code, Severity severity,
                            const char* verdict, const std::string& hint) {
      Strings names;
      std::ranges::transform(libraries, std::back_inserter(names), [](const auto& entry) {
        return entry.first + " (for " + entry.second + ")";
      });
      if (!names.empty()) {
        findings.push_back(
            {code, severity, package.name,
             fmt::format("{} needs {}, {}", package.title(), join_some(names, 4), verdict), hint});
      }
    };
    const bool known = m_system.knowledge != System::Knowledge::none;
    report(from_wheels, "missing-library", known ? Severity::error : Severity::warning,
           known ? "which no package has" : "which the base image must have, since no package does",
           fmt::format("add {} in the matching major version (NVIDIA's may end in -cu11, -cu12 or "
                       "-cu13), or use a build for the CUDA that you have",
                       join({packages_to_add.begin(), packages_to_add.end()}, ", ")));
    Strings needs;
    std::ranges::transform(others, std::back_inserter(needs),
                           [](const auto& e) { return e.first; });
    report(others, "missing-library", Severity::warning, "which no package has",
           m_system.hint_for(needs));
    if (!needs.empty()) {
      findings.back().system_needs = needs;
    }
    report(from_system, "unknown", Severity::warning,
           "which the system supplies, and which was not read", "audit that library by its path");
  }

  static void report_symbols(const PackageFacts& package, const std::vector<Obstacles>& blocked,
                             std::vector<Finding>& findings) {
    const auto worst = std::ranges::max_element(
        blocked, {}, [](const Obstacles& o) { return o.undefined.size(); });
    if (worst == blocked.end() || worst->undefined.empty()) {
      return;
    }
    Finding finding = {.code = "undefined-symbol",
                       .package = package.name,
                       .remedies = {package.name + "!=" + package.version}};
    Strings titles;
    for (const PackageFacts* other : worst->suspects) {
      titles.push_back(other->title());
      finding.remedies.push_back(other->name + "!=" + other->version);
    }
    finding.message =
        fmt::format("{}: {} needs {}, not found in {}", package.title(), worst->library->path,
                    join_some(worst->undefined, 2), join(titles, ", "));
    finding.hint = fmt::format(
        "change a pin, so that {} gets the versions that it was built against", package.name);
    findings.push_back(std::move(finding));
  }

  const System& m_system;
  Providers m_providers;
  std::vector<std::uint64_t> m_exports;
  std::uint16_t m_machine = 0;
};

}  // namespace

std::vector<Finding> check_linkage(const std::vector<PackageFacts>& packages,
                                   const System& system) {
  std::vector<Finding> findings;
  const LinkChecker checker(packages, system);
  for (const PackageFacts& package : packages) {
    checker.check(package, findings);
  }
  check_coexistence(packages, findings);
  return findings;
}

}  // namespace stackpin
