#pragma once

#include "context/context.hpp"
#include "formats/stack_source.hpp"
#include "report/report.hpp"

namespace stackpin {

struct FetchRequest {
  bool no_base = false;
  /// Refuses a missing lock, and whatever turns out to differ from the lock.
  bool frozen = false;
};

/// Brings into the cache all that a build of each platform needs.
void fetch_stack(const StackSource& source, const FetchRequest& request, Report& report,
                 const Context& context);

}  // namespace stackpin
