#pragma once

#include "context/context.hpp"
#include "formats/stack_source.hpp"
#include "report/results.hpp"

namespace stackpin {

/// Fetches or makes all that the stack's image is built from, and writes it into one file.
BundleResult bundle_stack(const StackSource& source, const fs::path& output,
                          const Context& context);

}  // namespace stackpin
