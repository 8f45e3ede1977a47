#include "workflow/conda_audit.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/micromamba.hpp"
#include "formats/conda_files.hpp"
#include "hardware/drivers.hpp"
#include "inventory/conda_scan.hpp"
#include "model/frameworks.hpp"
#include "python/python_version.hpp"
#include "util/console.hpp"
#include "util/glob.hpp"
#include "util/interrupt.hpp"
#include "uv/index_settings.hpp"

namespace stackpin {
namespace {

/// Throws an Error with the reason if it cannot be solved here.
std::vector<PinnedCondaPackage> solve_environment(const CondaEnvironment& conda, const Lock& lock,
                                                  const AuditOptions& options) {
  const auto require_forge = [](const std::string& channel) {
    if (channel != "conda-forge") {
      throw Error(Exit::undetermined,
                  fmt::format("their channel is {}, and only conda-forge is solved",
                              without_credentials(channel)));
    }
  };
  Strings channels = conda.channels;
  std::erase(channels, "nodefaults");
  require_forge(channels.empty() ? "the user's default" : channels[0]);
  CondaRequest request = {.platform = lock.stack.platform,
                          .glibc = lock.glibc,
                          .cuda = newest_cuda_for(options.driver)};
  for (const std::string& text : conda.specs) {
    const CondaSpec spec = CondaSpec::parse(text);
    require_forge(spec.channel.empty() ? channels[0] : spec.channel);
    request.specs.push_back(spec.name + (matches("[0-9*]*", spec.rest) ? " " : "") + spec.rest);
  }
  if (options.python) {
    request.specs.push_back(fmt::format("python={}", options.python->str()));
  }
  say("resolving " + join_some(request.specs, 4) + " from conda-forge");
  const std::vector<CondaPackage> packages = solve_conda(request);
  const std::vector<Download> files = find_conda_addresses(lock, packages);
  std::vector<PinnedCondaPackage> pins;
  pins.reserve(packages.size());
  for (std::size_t i = 0; i < packages.size(); ++i) {
    pins.push_back({packages[i], files[i].url});
  }
  return pins;
}

std::vector<PackageFacts> unsolved_packages(const CondaEnvironment& conda,
                                            const std::string& cause) {
  std::vector<PackageFacts> packages;
  for (const std::string& text : conda.specs) {
    const CondaSpec spec = CondaSpec::parse(text);
    const std::string name = python_name_of_conda(spec.name);
    const std::string specifiers = spec.specifiers();
    packages.push_back(
        {.name = name.empty() ? spec.name : name,
         .version = specifiers.starts_with("==") ? replace_all(specifiers.substr(2), ".*", "") : "",
         .libraries = {{.path = text, .unreadable = cause}}});
  }
  return packages;
}

bool is_part_of_a_framework(const std::string& name) {
  return std::ranges::any_of(frameworks(), [&](const Framework& framework) {
    return matches_any(framework.packages, name) || matches_any(framework.gpu_code_in, name);
  });
}

}  // namespace

CondaSide read_conda_side(const CondaEnvironment& conda, const Lock& lock,
                          const AuditOptions& options, const Context& context) {
  const PhaseTimer timer(context.timings, "conda");
  CondaSide side;
  std::vector<PinnedCondaPackage> pins = conda.pins;
  std::vector<PackageFacts> packages;
  try {
    pins = conda.specs.empty() ? pins : solve_environment(conda, lock, options);
  } catch (const Error& error) {
    throw_if_interrupted();
    // With no other channel to try, conda would fail too.
    if (error.status() == Exit::no &&
        std::ranges::count(conda.channels, "nodefaults") + 1 == std::ssize(conda.channels)) {
      throw;
    }
    packages = unsolved_packages(conda, error.what());
  }
  std::ranges::move(scan_conda_packages(pins, read_index_settings({}).network, context.cache(),
                                        options.discard_wheels),
                    std::back_inserter(packages));
  for (const PinnedCondaPackage& pin : pins) {
    side.pins.push_back(pin.package);
    side.python =
        pin.package.name == "python" ? release_of(pin.package.version).minor_series() : side.python;
  }
  std::ranges::stable_sort(packages, {}, &PackageFacts::name);
  Strings unread;
  std::string cause;
  for (PackageFacts& package : packages) {
    const bool is_unread = package.libraries.size() == 1 && package.libraries[0].machine == 0;
    side.is_whole &= !is_unread;
    // A framework keeps its own row in the grid.
    if (is_unread && !is_part_of_a_framework(package.name)) {
      unread.push_back(package.libraries[0].path);
      cause = cause.empty() ? package.libraries[0].unreadable : cause;
      package.libraries.clear();
    }
    if (side.facts.empty() || side.facts.back().name != package.name) {
      side.facts.push_back(std::move(package));
    } else {
      std::ranges::move(package.libraries, std::back_inserter(side.facts.back().libraries));
    }
  }
  if (!unread.empty()) {
    side.findings.push_back(
        {"unknown", Severity::warning, "",
         fmt::format("{} could not be read: {}; {}", count_of(unread.size(), "conda package"),
                     join_some(unread, 12), cause),
         "make the environment, and audit its folder"});
  }
  return side;
}

}  // namespace stackpin
