#pragma once

#include "model/stack.hpp"

namespace stackpin {

/// Adds to what an application's file says all that its parent's does. The application's settings
/// win, and the parent's requirements lose their versions where it overrides them.
Stack inherit(Stack child, const Stack& parent);

/// Adds to one of a stack's sorted lists, with no repeats.
void add_sorted(Strings& sorted, const Strings& more);

/// Whether the stack's `override` names this package.
bool overrides(const Stack& stack, std::string_view package);

/// `tests` and then `later`, which replace any of the same name.
std::vector<UserTest> with_tests_replaced(std::vector<UserTest> tests,
                                          const std::vector<UserTest>& later);

}  // namespace stackpin
