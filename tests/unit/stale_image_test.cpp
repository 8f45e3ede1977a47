#include "workflow/stale_image.hpp"

#include <functional>

#include "testing.hpp"

namespace stackpin {

TEST_CASE("an image is stale once its stack asks for another, or drops a waiver or a test") {
  const Lock built = {.stack = {.name = "app",
                                .python = {3, 13},
                                .base = "python",
                                .waivers = {{"cpu-only", "", "reads checkpoints"}},
                                .tests = {{"own", {"true"}}}}};
  const auto is_stale_after = [&](const std::function<void(Stack&)>& change) {
    Lock now = built;
    change(now.stack);
    return is_stale(built, now.stack, LockFile{now.stack, {now}});
  };
  CHECK(!is_stale_after([](Stack& stack) { stack.tests.push_back({"more", {"true"}}); }));
  CHECK(!is_stale_after([](Stack& stack) { stack.tests[0].command = {"false"}; }));
  CHECK(is_stale_after([](Stack& stack) { stack.tests.clear(); }));
  CHECK(is_stale_after([](Stack& stack) { stack.waivers.clear(); }));
  CHECK(is_stale_after([](Stack& stack) { stack.image.user = "1000"; }));
  CHECK(is_stale_after([](Stack& stack) { stack.target = Target{{Gpu::parse("H100")}}; }));

  Stack for_tests = built.stack;
  for_tests.name = "ci";
  for_tests.extends = "app.toml";
  CHECK(!is_stale(built, for_tests, std::nullopt));
}

}  // namespace stackpin
