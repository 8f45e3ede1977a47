#include "audit/package_support.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "audit/rules.hpp"

namespace stackpin {
namespace {

bool is_essential(const GpuLibrary& library) {
  return rules().is_essential(library.path);
}

/// Of each set of variants, the one that suits this GPU best.
std::vector<Fault> best_variants(const std::vector<GpuLibrary>& libraries, const Gpu& gpu,
                                 unsigned driver) {
  const auto rank = [](const Fault& f) {
    return std::tuple(f.coverage.support == Support::none, f.is_the_drivers, f.coverage.support,
                      f.coverage.driver.branch);
  };
  std::map<std::string, Fault> best;
  for (const GpuLibrary& library : libraries) {
    Fault candidate = {&library, cover(library, gpu)};
    candidate.is_the_drivers = driver != 0 && candidate.coverage.support != Support::none &&
                               candidate.coverage.driver.branch > driver;
    const auto [known, is_new] = best.emplace(variant_key(library.path), candidate);
    if (!is_new && rank(candidate) < rank(known->second)) {
      known->second = candidate;
    }
  }
  std::vector<Fault> chosen;
  std::ranges::transform(best, std::back_inserter(chosen),
                         [](const auto& entry) { return entry.second; });
  return chosen;
}

template <typename Fails>
bool package_fails(const std::vector<Fault>& libraries, Fails fails) {
  const bool are_plug_ins = std::ranges::all_of(libraries, [](const Fault& f) {
    return matches_any(rules().optional_libraries, fs::path(f.library->path).filename());
  });
  return !are_plug_ins && (std::ranges::all_of(libraries, fails) ||
                           std::ranges::any_of(libraries, [&](const Fault& f) {
                             return fails(f) && is_essential(*f.library);
                           }));
}

/// The oldest driver with which package_fails() would not hold.
unsigned working_driver(const std::vector<Fault>& libraries) {
  std::optional<unsigned> for_any;
  unsigned for_essential = 0;
  for (const Fault& fault : libraries) {
    if (const unsigned branch = fault.coverage.driver.branch;
        fault.coverage.support != Support::none) {
      for_any = std::min(for_any.value_or(branch), branch);
      for_essential = std::max(for_essential, is_essential(*fault.library) ? branch : 0);
    }
  }
  return std::max(for_any.value_or(0), for_essential);
}

std::string_view code_of(const Fault& fault) {
  if (fault.is_the_drivers) {
    return fault.coverage.driver.cause == DriverNeed::Cause::ptx ? "ptx-too-new" : "driver-too-old";
  }
  return fault.coverage.support == Support::unknown ? "unknown" : "no-kernel";
}

/// The code, whether it is fatal, and the libraries that are lost if it is not.
using ComplaintKey = std::tuple<std::string, bool, Strings>;

/// GPUs that lose only some libraries share a finding if they lose the same ones.
ComplaintKey key_of(const Fault& fault, const PackageSupport& column) {
  Strings lost;
  for (const Fault& each : column.faults) {
    if (!fault.is_fatal && !each.is_fatal && code_of(each) == code_of(fault)) {
      lost.push_back(each.library->path);
    }
  }
  return {std::string(code_of(fault)), fault.is_fatal, lost};
}

/// All the faults of one code.
struct Complaint {
  /// The one that is told in full.
  const Fault* worst = nullptr;
  unsigned driver = 0;
  Strings gpus;
  std::set<std::string> files;
};

void explain(const Complaint& complaint, const LockedPackage& package, Finding& finding) {
  const Fault& fault = *complaint.worst;
  const DriverNeed& need = fault.coverage.driver;
  const std::string& path = fault.library->path;
  const std::string gpus = join(complaint.gpus, ", ");
  if (!fault.is_the_drivers) {
    const bool is_unknown = fault.coverage.support == Support::unknown;
    finding.message =
        is_unknown
            ? fmt::format("{}: whether {} runs on {} cannot be told from its code", package.title(),
                          path, gpus)
            : fmt::format("{} {} for {}: {} is built for {} ({} of {} fatbins fit)",
                          package.title(), fault.is_fatal ? "has no kernels" : "lacks some kernels",
                          gpus, path, core_architectures(*fault.library), fault.coverage.usable,
                          fault.coverage.total);
    finding.hint =
        fault.is_fatal
            ? fmt::format("change the pin to a build that covers {}, or change the GPU", gpus)
            : "it matters only if you use that library's operators on that GPU";
    return;
  }
  std::string cause = fmt::format("needs CUDA {}", need.version);
  if (need.cause == DriverNeed::Cause::ptx) {
    cause = fmt::format("has only PTX {}.{} for {}", need.version / 10, need.version % 10, gpus);
  } else if (need.cause == DriverNeed::Cause::zstd) {
    cause = "has kernels compressed with zstd";
  }
  finding.message =
      fault.is_fatal ? fmt::format("{} {}, so driver {}; the target has {} ({})", package.title(),
                                   cause, need.branch, complaint.driver, path)
                     : fmt::format("{} loses the kernels of {} with driver {}: it {}, so driver {}",
                                   package.title(), path, complaint.driver, cause, need.branch);
  finding.hint = fmt::format("{}change the driver to {}, or the pin to a build for an older CUDA",
                             fault.is_fatal ? "" : "if you use those, ", need.branch);
}

}  // namespace

std::string variant_key(const std::string& path) {
  std::string key = path;
  std::erase_if(key, is_digit);
  // Only where the number is CUDA's or ROCm's: _fa2 and _fa3 are different libraries.
  return matches_any({"*cu[0-9][0-9]*", "*cuda[0-9][0-9]*", "*cuda_[0-9][0-9]*", "*rocm[0-9]*"},
                     path)
             ? key
             : path;
}

PackageSupport judge_package(const LockedPackage& package, const Gpu& gpu, unsigned driver,
                             bool is_fast_path) {
  static const WheelFacts no_facts;
  const WheelFacts& facts = package.facts ? *package.facts : no_facts;
  PackageSupport result = {gpu, driver};
  const auto lacks_code = [](const Fault& f) { return f.coverage.support == Support::none; };
  const auto fails = [&](const Fault& f) { return lacks_code(f) || f.is_the_drivers; };
  const std::vector<Fault> libraries = best_variants(facts.gpu, gpu, result.driver);
  const bool is_optional = is_fast_path || matches_any(rules().optional_packages, package.name);
  const bool has_essential = std::ranges::any_of(facts.gpu, is_essential);
  const bool is_down = package_fails(libraries, fails);
  const bool no_driver_helps = package_fails(libraries, lacks_code);

  unsigned oldest = 0;
  for (Fault library : libraries) {
    const Support support = fails(library) ? Support::partial : library.coverage.support;
    // A helper that is compiled at load time does not make the whole package so.
    if (support != Support::jit || !has_essential || is_essential(*library.library)) {
      result.support = std::max(result.support, support);
    }
    oldest = std::max(oldest, lacks_code(library) ? 0 : library.coverage.driver.branch);
    if (support > Support::jit) {
      library.is_fatal = !is_optional && (lacks_code(library) ? no_driver_helps
                                                              : is_down && library.is_the_drivers);
      result.faults.push_back(library);
    }
  }
  if (!facts.unreadable.empty()) {
    result.support = Support::unknown;
  }
  if (is_down) {
    result.support = Support::none;
  }
  if (!no_driver_helps || is_optional) {
    result.oldest_driver = oldest;
    result.oldest_working_driver = is_optional ? 0 : working_driver(libraries);
  }
  return result;
}

std::vector<Finding> describe_faults(const LockedPackage& package,
                                     const std::vector<PackageSupport>& columns) {
  const auto weight = [](const Fault& f) {
    return std::tuple(f.is_the_drivers ? f.coverage.driver.branch : 0, is_essential(*f.library),
                      f.coverage.total);
  };
  std::map<ComplaintKey, Complaint> complaints;
  for (const PackageSupport& column : columns) {
    for (const Fault& fault : column.faults) {
      Complaint& complaint = complaints[key_of(fault, column)];
      if (complaint.worst == nullptr || weight(fault) > weight(*complaint.worst)) {
        complaint.worst = &fault;
        complaint.driver = column.driver;
      }
      if (complaint.gpus.empty() || complaint.gpus.back() != column.gpu.describe()) {
        complaint.gpus.push_back(column.gpu.describe());
      }
      complaint.files.insert(fault.library->path);
    }
  }
  std::vector<Finding> findings;
  for (auto& [key, complaint] : complaints) {
    const auto& [code, is_fatal, lost] = key;
    Finding& finding = findings.emplace_back(
        Finding{code, is_fatal ? Severity::error : Severity::warning, package.name});
    finding.wheel_at_fault = true;
    if (matches_any(rules().optional_packages, package.name)) {
      finding.severity = Severity::note;
    }
    explain(complaint, package, finding);
    complaint.files.erase(complaint.worst->library->path);
    if (!is_fatal && !complaint.files.empty()) {
      finding.message +=
          "; likewise " + join_some({complaint.files.begin(), complaint.files.end()}, 4);
    }
  }
  return findings;
}

}  // namespace stackpin
