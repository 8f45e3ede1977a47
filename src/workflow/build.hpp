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
  Strings cache_from;
  /// Takes no layer from any registry, not even from the tags that are replaced.
  bool no_cache_from = false;
  bool push = false;
  bool load = false;
  bool attest = false;
  std::optional<std::string> key;
  /// Takes every input from this file.
  std::optional<std::string> bundle;
  /// One of the lock's platforms, to build alone.
  std::optional<Platform> platform;
  /// In place of the stack's own.
  std::optional<Mode> mode;
};

/// Builds each cell's image, locking it first if need be, and writes, pushes or loads it. With
/// a bundle there may be no cell, and the stack is then the bundle's own.
void build_cells(std::vector<StackSource> cells, const BuildRequest& request, Report& report,
                 const Context& context);

}  // namespace stackpin
