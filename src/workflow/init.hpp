#pragma once

#include <string>

#include "report/results.hpp"

namespace stackpin {

struct InitRequest {
  /// A shipped stack, or a project's folder or file. Empty for the default.
  std::string source;
  std::string output = "stack.toml";
  bool force = false;
  /// Targets this host's GPUs and driver.
  bool from_host = false;
  /// In place of the one that the project chooses.
  std::optional<Version> python;
  /// Names the file under `requirements`, in place of copying what it says.
  bool follows = false;
};

/// Writes a new stack file.
void init_stack(const InitRequest& request, InitResult& result, std::vector<Finding>& findings);

}  // namespace stackpin
