#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/check.hpp"
#include "model/finding.hpp"
#include "model/host.hpp"
#include "smoke/contents.hpp"
#include "smoke/subject.hpp"

// Our side of the exchange with stackpin_smoke, the Python package that runs in the subject.

namespace stackpin {

struct RunSettings {
  /// None for the CPU.
  std::optional<Accelerator> accelerator;
  /// Frameworks whose checks run on the CPU all the same.
  Strings cpu_frameworks;
  /// A GPU stack is being tried on the CPU, so a library that needs the driver cannot load.
  bool driver_withheld = false;
  std::vector<UserTest> commands;
  /// Checks, or groups of them such as "torch". Empty for all.
  Strings only;
  std::chrono::seconds limit_per_check = {};
  /// "0" or "1", to run JAX at that JAX_ENABLE_X64 alone.
  std::optional<std::string> x64;
};

/// A module that did not import, and that lacks more than an optional package.
struct ImportFailure {
  std::string module;
  std::string package;
  std::string error;
  /// The packages that its traceback involves, the nearest to the fault first.
  Strings involved;
  /// Where a module was not found: its name, and what those require that is not installed.
  Strings lacks;
  bool needs_driver = false;
  /// A library is absent, or the system's loader will not take it.
  bool loader_refused = false;
};

/// A check, and what is needed to judge it.
struct Attempt {
  Check check;
  /// The one that a pass proves. Empty for imports, the probe and the user's commands.
  std::string framework;
  /// Its libraries that came from no wheel, each with the package that also supplies it, if any.
  std::map<std::string, std::string> outside_wheels;
  /// How to supply what a skipped check lacked, if the user can.
  std::string remedy;
  std::vector<ImportFailure> import_failures;
};

struct ProbeResult {
  std::vector<Check> checks;
  std::vector<Finding> findings;
  /// The GPUs that it saw.
  std::optional<Host> host;
};

/// `given` is the stack to hold it to, if any.
Contents inspect_contents(Subject& subject, const std::optional<Stack>& given = {});

/// Runs stackpin-probe in the subject, and brings it there if need be. Where it cannot run, the
/// result is a skip and a warning.
ProbeResult run_probe(Subject& subject, const Contents& contents, std::chrono::seconds limit);

/// Runs the checks for what is installed. One that was planned and never reported fails.
std::vector<Attempt> run_checks(Subject& subject, const Contents& contents,
                                const RunSettings& settings);

}  // namespace stackpin
