#include "audit/system.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "audit/debian_names.hpp"
#include "audit/rules.hpp"
#include "model/fabric.hpp"
#include "model/inheritance.hpp"

namespace stackpin {
namespace {

bool is_cuda_tool(const std::string& need) {
  return need == tools::nvcc || need == tools::ptxas;
}

bool has_debian_package(const PackageVersions& installed, const std::string& package) {
  return std::ranges::any_of(debian_spellings(package),
                             [&](const std::string& name) { return installed.contains(name); });
}

void add_conda_packages(const Lock& lock, System& system) {
  const PackageVersions conda = lock.conda_versions();
  const std::map<std::string, Strings> programs = {
      {"gcc", {tools::c_compiler}},
      {"clang", {tools::c_compiler}},
      {"gxx", {tools::cxx_compiler}},
      {"cuda-nvcc-tools", {tools::nvcc, tools::ptxas}}};
  for (const auto& [package, names] : programs) {
    // Only then is their folder on PATH.
    if (conda.contains(package) && !conda_specs(lock).empty()) {
      system.programs.insert(names.begin(), names.end());
    }
  }
  if (!lock.uses_conda_python()) {
    return;
  }
  system.programs.insert(tools::python_headers);
  // That Python's RPATH leads to conda-forge's own, but only for a library that has no RUNPATH.
  if (lock.base && conda.contains("libgomp")) {
    system.unsure.insert("libgomp.so.1");
  }
}

std::string toml_line(const char* key, const Strings& items) {
  return fmt::format("add {} = [\"{}\"] to the stack file", key, join(items, "\", \""));
}

std::string hint_for_debian(System::Installer installer, const Strings& packages) {
  if (installer == System::Installer::apt) {
    return fmt::format("run `apt-get install --no-install-recommends {}`", join(packages, " "));
  }
  return toml_line("system", packages) + (installer == System::Installer::lock
                                              ? ", or let `stackpin lock` add what is needed"
                                              : "");
}

std::string hint_for_toolkit(System::Installer installer, const Version& cuda) {
  const std::string series = cuda.size() == 0 ? "" : cuda.minor_series().str();
  const std::string spec = series.empty() ? "cuda-nvcc" : "cuda-nvcc=" + series;
  if (installer == System::Installer::apt) {
    return fmt::format(
        "install NVIDIA's CUDA toolkit{} and set CUDA_HOME, or run `conda install -c conda-forge "
        "{}`",
        series.empty() ? "" : " " + series, spec);
  }
  // nvcc runs the host's compiler by its plain name.
  return toml_line("conda", {spec, "gxx"});
}

}  // namespace

System System::of(const Lock& lock) {
  const Stack& stack = lock.stack;
  System system = {.installer = Installer::stack_file,
                   .headers_package = fmt::format("libpython{}-dev", stack.python.str()),
                   .machine = std::string(stack.platform.machine)};
  if (lock.base) {
    system.sonames = lock.base->libraries;
    if (lock.base->tools) {
      system.programs = *lock.base->tools;
    } else {
      system.unsure = {tools::c_compiler, tools::cxx_compiler, tools::python_headers, tools::nvcc,
                       tools::ptxas};
    }
    if (!lock.system.contains("apt")) {
      system.installer = Installer::other_base;
    }
    if (!lock.base->python.starts_with("/usr/bin/")) {
      system.headers_package.clear();
    }
  } else if (stack.bootstrap_suite()) {
    system.debian = versions_of(lock.system);
    system.has_unlisted_libraries = !stack.system.empty();
    system.installer = stack.auto_system ? Installer::lock : Installer::stack_file;
    if (lock.system.contains("clang")) {
      system.programs.insert(tools::c_compiler);
    }
    if (lock.system.contains("nvidia-cuda-toolkit")) {
      system.programs.insert({tools::nvcc, tools::ptxas});
    }
  } else {
    system.knowledge = Knowledge::none;
  }
  for (const auto& [name, value] : stack.image.env) {
    system.variables.insert(name);
  }
  add_conda_packages(lock, system);
  return system;
}

Strings System::debian_packages_for(const std::string& need) const {
  if (need == tools::c_compiler) {
    // gcc only recommends the C library's headers.
    return {"gcc", "libc6-dev"};
  }
  if (need == tools::cxx_compiler) {
    return {"g++"};
  }
  if (is_cuda_tool(need) || rules().package_of(need) ||
      matches_any(rules().driver_libraries, need)) {
    return {};
  }
  const std::string package =
      need == tools::python_headers ? headers_package : debian_package_with(need);
  return package.empty() ? Strings() : Strings{package};
}

Presence System::find(const std::string& need) const {
  const Strings packages =
      is_tool(need) ? debian_packages_for(need) : Strings{debian_package_with(need)};
  if (sonames.contains(need) || programs.contains(need) ||
      (!packages.empty() && std::ranges::all_of(packages, [&](const std::string& package) {
        return has_debian_package(debian, package);
      }))) {
    return Presence::present;
  }
  const bool is_of_cuda = is_cuda_tool(need) || rules().package_of(need);
  if (unsure.contains(need) || (has_unlisted_libraries && !is_tool(need) && !is_of_cuda &&
                                !is_known_to_debian(packages[0]))) {
    return Presence::unknown;
  }
  return knowledge == Knowledge::whole || (knowledge == Knowledge::no_cuda && is_of_cuda)
             ? Presence::absent
             : Presence::unknown;
}

std::string System::hint_for(const Strings& needs, const Version& cuda) const {
  Strings packages;
  Strings unnamed;
  for (const std::string& need : needs) {
    const Strings own = debian_packages_for(need);
    if (!own.empty() && installer != Installer::other_base &&
        (is_tool(need) || is_known_to_debian(own[0]))) {
      add_sorted(packages, own);
    } else if (!is_cuda_tool(need)) {
      unnamed.push_back(need);
    }
  }
  Strings lines;
  if (!packages.empty()) {
    lines.push_back(hint_for_debian(installer, packages));
  }
  if (!unnamed.empty()) {
    const char* start = installer == Installer::apt ? "install the package that has "
                                                    : "add to `system` the package that has ";
    lines.push_back((installer == Installer::other_base ? "use a base that has " : start) +
                    join(unnamed, ", "));
  }
  if (std::ranges::any_of(needs, is_cuda_tool)) {
    lines.push_back(hint_for_toolkit(installer, cuda));
  }
  return join(lines, "; ");
}

}  // namespace stackpin
