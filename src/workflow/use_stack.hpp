#pragma once

#include "context/context.hpp"
#include "formats/stack_source.hpp"
#include "report/report.hpp"
#include "smoke/smoke_test.hpp"

namespace stackpin {

struct RunRequest {
  /// Empty for the image's own.
  Strings command;
  DeviceChoice device = DeviceChoice::automatic;
  /// As the engine takes them.
  Strings variables;
  Strings volumes;
  /// Standard output is for the report, so the command's goes to standard error.
  bool leaves_stdout = false;
};

/// Builds and loads the stack's image, and runs a command in it with the current folder at hand.
void run_in_stack(const StackSource& source, const RunRequest& request, Report& report,
                  const Context& context);

/// Installs the lock's wheels, and nothing else, in a virtual environment of this machine.
VenvResult make_venv(const StackSource& source, const fs::path& folder, const Context& context);

}  // namespace stackpin
