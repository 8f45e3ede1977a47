#pragma once

#include <string>
#include <vector>

#include "context/context.hpp"
#include "formats/stack_source.hpp"
#include "report/report.hpp"
#include "smoke/smoke_test.hpp"

namespace stackpin {

struct TestRequest {
  /// Exactly one of these two is given.
  std::string image;
  std::string environment;
  SmokeOptions smoke;
  /// Tests what `image` names in its registry, and attaches the result there.
  bool attest = false;
  std::optional<std::string> key;
};

/// Whether an IMAGE argument is a stack. "jax-cpu" is not: it is the image of that name, whichever
/// stack file it was built from.
bool names_a_stack(const std::string& argument);

/// Tests an image or an environment by what it holds.
void test_subject(const TestRequest& request, Report& report, const Context& context);

/// Tests it with each cell's commands and variables. With `of_stack`, `image` named the stack, and
/// each cell's own image is tested.
void test_cells(const std::vector<StackSource>& cells, const TestRequest& request, bool of_stack,
                Report& report, const Context& context);

}  // namespace stackpin
