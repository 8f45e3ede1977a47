#pragma once

#include <optional>
#include <string>

#include "audit/audit.hpp"
#include "context/context.hpp"
#include "formats/host_report.hpp"
#include "model/check.hpp"
#include "model/lock_file.hpp"

namespace stackpin {

/// As the probe's options of the same names, which it checks itself.
struct ProbeOptions {
  std::optional<std::string> burn;
  std::optional<std::string> timeout;
  std::optional<std::string> host_root;
  bool list_only = false;
};

/// Runs the stackpin-probe that is beside this program.
HostReport run_probe(const ProbeOptions& options);

struct StackVerdict {
  /// Named "stack".
  Check check;
  Audit audit;
  /// For the host's platform.
  PackageVersions packages;
};

/// Audits a locked stack for the host's GPUs and driver, in place of its own target.
StackVerdict judge_stack_on(const Host& host, const std::string& stack, const LockFile& file,
                            const Context& context);

}  // namespace stackpin
