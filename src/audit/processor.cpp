#include "audit/processor.hpp"

#include <elf.h>
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "util/glob.hpp"

namespace stackpin {
namespace {

/// "_core" for pkg/_core.cpython-313-x86_64-linux-gnu.so.
std::string stem_of_binary(const std::string& path) {
  return split(fs::path(path).filename().string(), '.').at(0);
}

/// pkg/_core for the same.
std::string module_of_binary(const std::string& path) {
  return fs::path(path).replace_filename(stem_of_binary(path));
}

bool is_extension_module(const std::string& path) {
  return matches_any({"*.cpython-3*.so", "*.abi3*.so"}, path);
}

std::string what_it_is_instead(const LibraryFacts& library) {
  if (!library.unreadable.empty() && library.machine == 0) {
    return "is not for Linux";
  }
  if (library.machine == 0) {
    return "is not a 64-bit shared library";
  }
  const std::string name(name_of_machine(library.machine));
  return "is built for " + (name.empty() ? "another processor" : name);
}

/// None for a file that nothing would try to load.
std::optional<Severity> severity_of_misfit(const LibraryFacts& library, FileUse use,
                                           const std::string& machine, bool none_fits) {
  const std::string& path = library.path;
  if (use != FileUse::not_seen) {
    return use == FileUse::loaded ? Severity::error : Severity::warning;
  }
  if (matches_any({"test/*", "tests/*", "*/test/*", "*/tests/*"}, path)) {
    return std::nullopt;
  }
  if (!is_extension_module(path)) {
    return none_fits && !name_of_machine(library.machine).empty() ? std::optional(Severity::warning)
                                                                  : std::nullopt;
  }
  // Python passes over a module that is named for another platform, and may have one in its place.
  const bool is_tried = contains(path, ".abi3") || contains(path, machine + "-linux");
  return is_tried ? Severity::error : Severity::warning;
}

}  // namespace

std::string_view name_of_machine(std::uint16_t machine) {
  if (machine == EM_X86_64) {
    return "x86_64";
  }
  return machine == EM_AARCH64 ? "aarch64" : "";
}

std::uint16_t machine_of(const std::vector<PackageFacts>& packages, const System& system) {
  if (!system.machine.empty()) {
    return system.machine == name_of_machine(EM_X86_64) ? EM_X86_64 : EM_AARCH64;
  }
  std::map<std::uint16_t, std::size_t> machines = {{0, 0}};
  for (const PackageFacts& package : packages) {
    for (const LibraryFacts& library : package.libraries) {
      machines[library.machine] += library.machine != 0 ? 1 : 0;
    }
  }
  return std::ranges::max_element(machines, {}, [](const auto& entry) { return entry.second; })
      ->first;
}

void check_processor(const PackageFacts& package, std::uint16_t machine,
                     const std::function<FileUse(const std::string&)>& use_of,
                     std::vector<Finding>& findings) {
  const std::string name(name_of_machine(machine));
  if (name.empty()) {
    return;
  }
  std::set<std::string> fitting;
  for (const LibraryFacts& library : package.libraries) {
    if (library.machine == machine) {
      fitting.insert({stem_of_binary(library.path), "/" + module_of_binary(library.path)});
    }
  }
  std::map<Severity, Strings> misfits;
  for (const LibraryFacts& library : package.libraries) {
    const FileUse use = use_of(library.path);
    const auto severity = severity_of_misfit(library, use, name, fitting.empty());
    // Python finds a module in one folder, while a package may pick a library from any.
    const bool has_other_build =
        fitting.contains(use == FileUse::loaded && is_extension_module(library.path)
                             ? "/" + module_of_binary(library.path)
                             : stem_of_binary(library.path));
    // A damaged file has a finding of its own.
    if (severity && !library.corrupt && !has_other_build) {
      misfits[*severity].push_back(library.path + " " + what_it_is_instead(library));
    }
  }
  for (const auto& [severity, causes] : misfits) {
    findings.push_back(
        {.code = "corrupt-binary",
         .severity = severity,
         .package = package.name,
         .message =
             fmt::format("{}: {}, and will not load on {}{}", package.title(), join_some(causes, 1),
                         name, severity == Severity::error ? "" : "; only that part is lost"),
         .hint = "use another version, or a build for this processor",
         .wheel_at_fault = true});
  }
}

}  // namespace stackpin
