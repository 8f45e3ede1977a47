#pragma once

#include <optional>
#include <string>

#include "context/context.hpp"
#include "model/host.hpp"
#include "report/report.hpp"

namespace stackpin {

/// As the probe's options of the same names, which it checks itself.
struct ProbeOptions {
  std::optional<std::string> burn;
  std::optional<std::string> timeout;
  std::optional<std::string> host_root;
  bool list_only = false;
  bool passive = false;
};

/// Runs the stackpin-probe that is beside this program.
HostReport run_probe(const ProbeOptions& options);

/// Probes this host and, given a stack, tells whether its lock runs here.
void examine_host(const std::optional<std::string>& stack, ProbeOptions options, Report& report,
                  const Context& context);

}  // namespace stackpin
