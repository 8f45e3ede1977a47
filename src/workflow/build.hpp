#pragma once

#include <optional>
#include <vector>

#include "context/context.hpp"
#include "formats/stack_source.hpp"
#include "image/assembly.hpp"
#include "report/report.hpp"

namespace stackpin {

struct BuildRequest {
  BuildOptions options;
  /// As -t and -o spell them. "{matrix.KEY}" in them is filled in for each cell.
  Strings tags;
  Strings outputs;
  bool push = false;
  bool load = false;
  /// One of the lock's platforms, to build alone.
  std::optional<Platform> platform;
  /// In place of the stack's own.
  std::optional<Mode> mode;
};

/// Builds each cell's image, locking it first if need be, and writes, pushes or loads it.
void build_cells(const std::vector<StackSource>& cells, const BuildRequest& request, Report& report,
                 const Context& context);

}  // namespace stackpin
