#include "audit/compilers.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "audit/rules.hpp"
#include "audit/summary.hpp"

namespace stackpin {
namespace {

template <typename Package>
bool has_any(const std::vector<Package>& packages, const Strings& patterns) {
  return std::ranges::any_of(
      packages, [&](const Package& package) { return matches_any(patterns, package.name); });
}

template <typename Package>
bool is_indispensable(const Rules::Compiling& rule, const std::vector<Package>& packages) {
  return !has_any(packages, rule.optional_beside) || has_any(packages, rule.essential_to);
}

bool has_file(const PackageFacts& package, const std::string& pattern) {
  return std::ranges::any_of(package.files,
                             [&](const auto& file) { return matches(pattern, file.first); });
}

bool any_has_file(const std::vector<PackageFacts>& packages, const std::string& pattern) {
  return std::ranges::any_of(packages,
                             [&](const PackageFacts& each) { return has_file(each, pattern); });
}

void check_programs(const Rules::Compiling& rule, const PackageFacts& package, bool is_fatal,
                    const System& system, const Version& cuda, std::vector<Finding>& findings) {
  std::map<Presence, Strings> programs;
  for (const std::string& program : rule.programs) {
    programs[system.find(program)].push_back(program);
  }
  const bool is_known = programs.contains(Presence::absent);
  const Strings& lacking = programs[is_known ? Presence::absent : Presence::unknown];
  if (lacking.empty()) {
    return;
  }
  const Severity if_known = is_fatal ? Severity::error : Severity::warning;
  const bool is_assumed = is_known && system.knowledge == System::Knowledge::no_cuda;
  const char* where = is_assumed ? "which no package has" : "and the system has none";
  findings.push_back(
      {.code = "missing-program",
       .severity = is_known ? if_known : Severity::note,
       .package = package.name,
       .message = fmt::format("{} needs {} for {}, {}", package.title(), join(lacking, " and "),
                              rule.feature, is_known ? where : "which the system must supply"),
       .hint = system.hint_for(lacking, cuda) +
               (is_assumed ? "; then audit that environment or image, and not the list" : ""),
       .system_needs = lacking,
       .only_on_gpu = !rule.also_on_cpu});
}

void check_files(const Rules::Compiling& rule, const PackageFacts& package, bool is_fatal,
                 const std::vector<PackageFacts>& packages, const System& system,
                 std::vector<Finding>& findings) {
  Strings lacking;
  for (const std::string& name : rule.files) {
    if (!any_has_file(packages, "*/" + name) && !any_has_file(packages, "*/" + name + ".*") &&
        system.find(name) != Presence::present) {
      lacking.push_back(name);
    }
  }
  // A CUDA toolkit has them all.
  const Presence toolkit = system.find(tools::ptxas);
  if (!lacking.empty() && toolkit != Presence::present) {
    findings.push_back(
        {.code = is_library_name(lacking[0]) ? "missing-library" : "missing-program",
         .severity = is_fatal && toolkit == Presence::absent ? Severity::error : Severity::warning,
         .package = package.name,
         .message = fmt::format("{} needs {} for {}, which no package has", package.title(),
                                join(lacking, " and "), rule.feature),
         .hint = rule.hint,
         .only_on_gpu = true});
  }
}

using CompilerIn = std::pair<const LockedPackage*, const GpuCompiler*>;

/// A package that brings its own uses no other.
std::vector<CompilerIn> compilers_for(const LockedPackage& user, const Rules::Compiling& rule,
                                      const std::vector<LockedPackage>& packages) {
  std::vector<CompilerIn> found;
  for (const LockedPackage& package : packages) {
    if (package.facts &&
        (rule.files.empty() ? &package == &user : package.name.starts_with("nvidia-"))) {
      for (const GpuCompiler& compiler : package.facts->compilers) {
        if (compiler.kind == rule.compiler && !compiler.architectures.empty()) {
          found.emplace_back(&package, &compiler);
        }
      }
    }
  }
  return found;
}

unsigned architecture_of(const Gpu& gpu) {
  return static_cast<unsigned>((10 * gpu.capability.part(0)) + gpu.capability.part(1));
}

void check_gpus(const Rules::Compiling& rule, const LockedPackage& user, bool is_fatal,
                const std::vector<CompilerIn>& compilers, Audit& audit) {
  const auto row = std::ranges::find(audit.grid.rows, user.name, &Grid::Row::package);
  const auto [provider, compiler] = std::ranges::max(
      compilers, {}, [](const CompilerIn& each) { return *each.second->architectures.rbegin(); });
  Strings unknown;
  bool are_dropped = true;
  for (std::size_t i = 0; i < audit.grid.gpus.size(); ++i) {
    const Gpu& gpu = audit.grid.gpus[i];
    if (gpu.is_amd() || std::ranges::any_of(compilers, [&](const CompilerIn& each) {
          const auto& numbers = each.second->architectures;
          return numbers.contains(architecture_of(gpu)) ||
                 (rule.falls_back && *numbers.begin() < architecture_of(gpu));
        })) {
      continue;
    }
    unknown.push_back(gpu.describe());
    are_dropped &=
        architecture_of(gpu) < 90 && architecture_of(gpu) < *compiler->architectures.rbegin();
    if (row != audit.grid.rows.end() && row->cells[i] != Support::none) {
      row->cells[i] = is_fatal || provider == &user ? Support::none : Support::partial;
    }
  }
  if (unknown.empty()) {
    return;
  }
  Strings known;
  std::ranges::transform(compiler->architectures, std::back_inserter(known),
                         [](unsigned number) { return fmt::format("sm_{}", number); });
  const std::string version = split(provider->version, '+').at(0);
  audit.findings.push_back(
      {.code = "compiler-too-old",
       .severity = is_fatal ? Severity::error : Severity::warning,
       .package = user.name,
       .message =
           fmt::format("{} cannot compile {} for {}: {}{} knows only {}", user.title(),
                       rule.feature, join(unknown, ", "), compiler->path,
                       provider == &user ? "" : " of " + provider->title(), join(known, " ")),
       .hint = fmt::format("use {} {}", are_dropped ? "an older" : "a newer", provider->name),
       .remedies = {provider->name + (are_dropped ? "<" : ">") + version}});
}

}  // namespace

void check_compilers_exist(const std::vector<PackageFacts>& packages, const System& system,
                           const ImportTrace& trace, std::vector<Finding>& findings) {
  const Version cuda = Version::parse(trace.torch_cuda).value_or(Version());
  for (const PackageFacts& package : packages) {
    std::vector<Rules::Compiling> applying;
    std::ranges::copy_if(rules().compiling, std::back_inserter(applying), [&](const auto& rule) {
      return matches_any(rule.packages, package.name);
    });
    if (applying.empty() && trace.needing_toolkit.contains(package.name)) {
      applying.push_back({.feature = "its import", .programs = {tools::nvcc}, .also_on_cpu = true});
    }
    if (applying.empty() && trace.compiling_cuda.contains(package.name) &&
        std::ranges::none_of(package.libraries, [](const LibraryFacts& library) {
          return !library.linked_code.empty();
        })) {
      // What another package brought may never be used.
      applying.push_back(
          {.feature = "the CUDA source that it ships",
           .programs = {tools::nvcc},
           .optional_beside = is_required(package, packages) ? Strings{"*"} : Strings()});
    }
    for (const Rules::Compiling& rule : applying) {
      if ((rule.shown_by.empty() || has_file(package, rule.shown_by)) &&
          !has_any(packages, rule.unless)) {
        const bool is_fatal = is_indispensable(rule, packages);
        check_programs(rule, package, is_fatal, system, cuda, findings);
        check_files(rule, package, is_fatal, packages, system, findings);
      }
    }
  }
}

void check_compilers_know_gpus(const std::vector<LockedPackage>& packages,
                               const AuditTarget& target, Audit& audit) {
  const std::size_t earlier = audit.findings.size();
  for (const Rules::Compiling& rule : rules().compiling) {
    for (const LockedPackage& user : packages) {
      if (!matches_any(rule.packages, user.name)) {
        continue;
      }
      if (const auto compilers = compilers_for(user, rule, packages); !compilers.empty()) {
        const bool is_fatal = is_indispensable(rule, packages) ||
                              (rule.files.empty() && target.asked_for.contains(user.name));
        check_gpus(rule, user, is_fatal, compilers, audit);
      }
    }
  }
  if (target.gpus.empty()) {
    audit.findings.resize(earlier);  // Nobody asked for the grid's GPUs.
  }
}

}  // namespace stackpin
