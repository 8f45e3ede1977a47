#include "audit/linkage.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "audit/debian_names.hpp"
#include "audit/loading.hpp"
#include "audit/obstacles.hpp"
#include "audit/package_support.hpp"
#include "audit/processor.hpp"
#include "audit/rules.hpp"
#include "model/inheritance.hpp"

namespace stackpin {
namespace {

/// Libraries that one finding tells of, each with the first file that needs it.
using Lacks = std::map<std::string, std::string>;

std::string list_of(const Lacks& lacks) {
  Strings names;
  std::ranges::transform(lacks, std::back_inserter(names), [](const auto& entry) {
    return entry.first + " (for " + entry.second + ")";
  });
  return join_some(names, 4);
}

Strings names_in(const Lacks& lacks) {
  Strings names;
  std::ranges::transform(lacks, std::back_inserter(names), &Lacks::value_type::first);
  return names;
}

std::string hint_for_wheels(const Lacks& lacks) {
  std::set<std::string> packages;
  for (const auto& [name, user] : lacks) {
    packages.insert(rules().package_of(name).value_or(""));
  }
  return fmt::format(
      "add {} in the matching major version (NVIDIA's may end in -cu11, -cu12 or -cu13), or use a "
      "build for the CUDA that you have",
      join({packages.begin(), packages.end()}, ", "));
}

class LinkChecker {
 public:
  LinkChecker(const std::vector<PackageFacts>& packages, const System& system,
              const ImportTrace& trace)
      : m_system(system),
        m_trace(trace),
        m_machine(machine_of(packages, system)),
        m_providers(packages),
        m_builds(choose_builds(packages, trace)),
        m_loading(packages, m_providers, trace, m_builds),
        m_linker(packages, m_providers, system),
        m_audit{facts_version, m_builds.findings} {}

  [[nodiscard]] const LockAudit& result() const { return m_audit; }

  void check(const PackageFacts& package) {
    std::vector<Obstacles> all = inspect(package);
    check_numbered_builds(package, all);
    const bool is_down = has_lost_its_core(package, all);
    std::vector<Obstacles> fatal;
    std::vector<Obstacles> others;
    for (const Obstacles& each : all) {
      const bool has_cause_in_wheels =
          !each.undefined.empty() || std::ranges::any_of(each.missing, [](const std::string& name) {
            return rules().package_of(name).has_value();
          });
      if (m_loading.is_loaded(each.library->path) ||
          !m_loading.number_of_build({&package, each.library}).empty()) {
        fatal.push_back(each);
      } else if (!each.is_plug_in) {
        const bool is_fatal = (is_down && has_cause_in_wheels) ||
                              (each.is_for_another_release && has_kernels(*each.library));
        (is_fatal ? fatal : others).push_back(each);
      }
    }
    for (const bool is_fatal : {true, false}) {
      report_libraries(package, is_fatal ? fatal : others, is_fatal);
      report_symbols(package, is_fatal ? fatal : others, is_fatal);
    }
    report_system_cuda(package, all);
    check_opened_by_python(package);
    check_sought_by_python(package);
    check_opened_by_libraries(package);
    check_bindings(package);
    check_processor(
        package, m_machine, [this](const std::string& path) { return use_of(path); },
        m_audit.findings);
    for (const LibraryFacts& library : package.libraries) {
      if (library.needs_executable_stack && m_loading.is_loaded(library.path)) {
        m_audit.uses.loaded.insert(library.path);
      }
    }
  }

 private:
  [[nodiscard]] FileUse use_of(const std::string& path) const {
    if (m_loading.is_loaded(path)) {
      return FileUse::loaded;
    }
    return m_trace.optional.contains(path) ? FileUse::optional : FileUse::not_seen;
  }

  /// Of builds for several CUDA versions, the package loads one that links, if there is one.
  std::vector<Obstacles> inspect(const PackageFacts& package) {
    std::vector<Obstacles> all;
    std::set<std::string> working;
    for (const LibraryFacts& library : package.libraries) {
      if (m_builds.unused.contains(library.path)) {
        m_audit.uses.unused.insert(library.path);
        // Some wheels also carry helpers for other processors.
      } else if (library.machine == m_machine &&
                 !all.emplace_back(m_linker.inspect({&package, &library})).blocks()) {
        working.insert(variant_key(library.path));
      }
    }
    std::erase_if(all, [&](const Obstacles& each) {
      const std::string& path = each.library->path;
      return each.blocks() && working.contains(variant_key(path)) && !m_loading.is_loaded(path) &&
             m_audit.uses.unused.insert(path).second;
    });
    return all;
  }

  /// The package tries each build in turn, as torchcodec does for each FFmpeg, and needs one.
  void check_numbered_builds(const PackageFacts& package, std::vector<Obstacles>& all) {
    std::map<std::string, Lacks> lacks_of_build;
    std::erase_if(all, [&](const Obstacles& each) {
      const std::string number = m_loading.number_of_build({&package, each.library});
      if (!number.empty()) {
        Lacks& lacks = lacks_of_build[number];
        for (const std::string& name : each.missing) {
          lacks.emplace(name, each.library->path);
        }
      }
      return !number.empty() && !each.missing.empty();
    });
    if (std::ranges::any_of(lacks_of_build, [](const auto& each) { return each.second.empty(); }) ||
        lacks_of_build.empty()) {
      return;
    }
    report_lacks(package, lacks_of_build.rbegin()->second, true, false);
    Finding& finding = m_audit.findings.back();
    finding.message += "; nor can its builds for other versions of those load";
    // A Debian suite has one of the versions, and `lock` adds only what the suite has.
    for (const auto& [number, lacks] : lacks_of_build) {
      add_sorted(finding.system_needs, names_in(lacks));
    }
  }

  /// Whether none of its libraries of kernels can load or, if it has none, no library at all.
  [[nodiscard]] bool has_lost_its_core(const PackageFacts& package,
                                       const std::vector<Obstacles>& all) const {
    std::set<const LibraryFacts*> blocked;
    std::vector<Provider> core;
    for (const Obstacles& each : all) {
      if (each.blocks()) {
        blocked.insert(each.library);
      }
      if (has_kernels(*each.library) && !m_loading.is_beside_extensions({&package, each.library})) {
        core.push_back({&package, each.library});
      }
    }
    return !blocked.empty() && !matches_any(rules().optional_packages, package.name) &&
           std::ranges::all_of(
               core.empty() ? m_loading.outermost(package) : core, [&](const Provider& library) {
                 return std::ranges::any_of(m_loading.closure_of(library), [&](const Provider& p) {
                   return blocked.contains(p.library);
                 });
               });
  }

  [[nodiscard]] std::string describe(const std::string& path) const {
    const bool is_indirect = m_loading.is_loaded(path) && m_loading.entry_of(path) != path;
    return is_indirect ? fmt::format("{}, which {} loads", path, m_loading.entry_of(path)) : path;
  }

  void report_libraries(const PackageFacts& package, const std::vector<Obstacles>& libraries,
                        bool is_fatal) {
    Lacks lacks;
    for (const Obstacles& each : libraries) {
      for (const std::string& name : each.missing) {
        lacks.emplace(name, describe(each.library->path));
      }
    }
    report_lacks(package, lacks, is_fatal, false);
  }

  void report_lacks(const PackageFacts& package, const Lacks& lacks, bool is_fatal,
                    bool only_on_gpu) {
    std::map<std::pair<bool, Presence>, Lacks> groups;
    for (const auto& lack : lacks) {
      groups[{!rules().package_of(lack.first), m_system.find(lack.first)}].insert(lack);
    }
    for (const auto& [key, group] : groups) {
      const auto [is_the_systems, presence] = key;
      Finding finding = {
          .code = "missing-library",
          .severity =
              is_fatal && presence == Presence::absent ? Severity::error : Severity::warning,
          .package = package.name,
          .message = fmt::format("{} needs {}, {}{}", package.title(), list_of(group),
                                 presence == Presence::absent
                                     ? "which no package has"
                                     : "which the base image must have, since no package does",
                                 is_fatal ? "" : "; only that part of it is lost"),
          .hint = is_the_systems ? m_system.hint_for(names_in(group)) : hint_for_wheels(group),
          .only_on_gpu = only_on_gpu};
      if (is_the_systems && is_fatal) {
        finding.system_needs = names_in(group);
      } else if (is_the_systems) {
        finding.severity = Severity::note;
        finding.hint = "if you use that part, " + finding.hint;
      }
      m_audit.findings.push_back(std::move(finding));
    }
  }

  void report_symbols(const PackageFacts& package, const std::vector<Obstacles>& libraries,
                      bool is_fatal) {
    const auto worst = std::ranges::max_element(
        libraries, {}, [](const Obstacles& each) { return each.undefined.size(); });
    if (worst == libraries.end() || worst->undefined.empty()) {
      return;
    }
    Finding finding = {.code = "undefined-symbol",
                       .severity = is_fatal ? Severity::error : Severity::warning,
                       .package = package.name,
                       .remedies = {package.name + "!=" + package.version}};
    Strings titles;
    for (const PackageFacts* other : worst->suspects) {
      titles.push_back(other->title());
      finding.remedies.push_back(other->name + "!=" + other->version);
    }
    finding.message = fmt::format("{}: {} needs {}, not found in {}{}", package.title(),
                                  worst->library->path, join_some(worst->undefined, 2),
                                  join(titles, ", "), is_fatal ? "" : "; only that part is lost");
    finding.hint = fmt::format(
        "change a pin, so that {} gets the versions that it was built against", package.name);
    m_audit.findings.push_back(std::move(finding));
  }

  void report_system_cuda(const PackageFacts& package, const std::vector<Obstacles>& libraries) {
    Lacks unread;
    for (const Obstacles& each : libraries) {
      for (const std::string& name : each.is_plug_in ? Strings() : each.from_system) {
        unread.emplace(name, each.library->path);
      }
    }
    if (!unread.empty()) {
      m_audit.findings.push_back(
          {"unknown", Severity::warning, package.name,
           fmt::format("{} needs {}, which the system supplies, and which was not read",
                       package.title(), list_of(unread)),
           "audit that library by its path"});
    }
  }

  [[nodiscard]] bool can_open(const std::string& name) const {
    return m_providers.has(name) || is_taken_for_granted(name) ||
           m_system.find(name) == Presence::present;
  }

  void check_opened_by_python(const PackageFacts& package) {
    Lacks lacks;
    for (const auto& [name, file] : m_trace.loaded) {
      if (package.files.contains(file) && name.starts_with("lib") && !contains(name, "/") &&
          !can_open(name)) {
        lacks.emplace(name, file);
      }
    }
    report_lacks(package, lacks, true, false);
  }

  /// What the code does if find_library() finds nothing is not followed, so this only warns.
  void check_sought_by_python(const PackageFacts& package) {
    for (const auto& [library, file] : m_trace.sought) {
      const std::string name = package.files.contains(file) ? debian_soname_of(library) : "";
      const auto is_bundled = [start = "lib" + library](const LibraryFacts& each) {
        return contains(each.path, start);
      };
      if (!name.empty() && !can_open(name) && std::ranges::none_of(package.libraries, is_bundled)) {
        report_lacks(package, {{name, file}}, true, false);
        m_audit.findings.back().severity = Severity::warning;
      }
    }
  }

  /// A library of kernels that has the name of one of CUDA's among its strings opens it when it
  /// first uses the GPU. NVIDIA's own name many that they can do without.
  void check_opened_by_libraries(const PackageFacts& package) {
    Lacks needed;
    for (const LibraryFacts& library : package.libraries) {
      if (!has_kernels(library) || !m_loading.is_loaded(library.path) ||
          rules().package_of(library.linkage.soname)) {
        continue;
      }
      for (const std::string& pattern : rules().needed_when_named) {
        Strings names;
        std::ranges::copy_if(library.named_libraries, std::back_inserter(names),
                             [&](const std::string& name) { return matches(pattern, name); });
        if (!names.empty() && std::ranges::none_of(names, [&](const std::string& name) {
              return can_open(name) || std::ranges::count(needs_of(library), name) > 0;
            })) {
          needed.emplace(names.back(), describe(library.path));
        }
      }
    }
    report_lacks(package, needed, true, true);
  }

  /// An extension that is named after one of CUDA's libraries calls it, even where it is not
  /// linked to it. A package with no kernels is only a binding, and offers far more than is used.
  void check_bindings(const PackageFacts& package) {
    if (std::ranges::none_of(package.libraries, has_kernels)) {
      return;
    }
    Lacks lacks;
    for (const LibraryFacts& library : package.libraries) {
      const std::string name =
          "lib" + split(fs::path(library.path).filename().string(), '.').at(0) + ".so";
      const auto is_a_version = [&](const std::string& each) { return each.starts_with(name); };
      if (rules().package_of(name).value_or("").starts_with("nvidia-") &&
          !matches_any(rules().optional_files, library.path) &&
          !m_providers.has_any_version(name) &&
          std::ranges::none_of(library.linkage.needed, is_a_version) &&
          std::ranges::none_of(m_system.sonames, is_a_version)) {
        lacks.emplace(name, library.path);
      }
    }
    report_lacks(package, lacks, false, true);
  }

  const System& m_system;
  const ImportTrace& m_trace;
  std::uint16_t m_machine;
  Providers m_providers;
  Builds m_builds;
  Loading m_loading;
  Linker m_linker;
  LockAudit m_audit;
};

}  // namespace

LockAudit check_linkage(const std::vector<PackageFacts>& packages, const System& system,
                        const ImportTrace& trace) {
  LinkChecker checker(packages, system, trace);
  for (const PackageFacts& package : packages) {
    checker.check(package);
  }
  return checker.result();
}

}  // namespace stackpin
