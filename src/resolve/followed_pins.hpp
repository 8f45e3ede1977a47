#pragma once

#include "uv/uv.hpp"

namespace stackpin {

// A stack that follows another tool's lock takes its packages as they stand.

/// For uv: exact, and with no extras. `pin` may have a wheel's address.
std::string exact_pin(const std::string& pin);

/// Whether the lock has answered this requirement of the stack, so that nothing is left to resolve.
bool is_answered_by_pins(const std::string& requirement, const Stack& stack);

/// The pinned packages that have no wheel for the interpreter.
Strings pins_without_wheels(const Stack& stack, const Interpreter& interpreter);

/// Leaves only the files that the followed lock lists, and throws if one has another hash.
void keep_pinned_files(const Stack& stack, ResolvedPackage& package);

}  // namespace stackpin
