#pragma once

#include <string>

#include "report/results.hpp"

namespace stackpin {

struct InitRequest {
  /// A shipped stack, a requirements file or a pyproject.toml. Empty for the default.
  std::string source;
  std::string output = "stack.toml";
  bool force = false;
  /// Targets this host's GPUs and driver.
  bool from_host = false;
};

/// Writes a new stack file.
void init_stack(const InitRequest& request, InitResult& result);

}  // namespace stackpin
