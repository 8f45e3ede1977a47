#include "workflow/locking.hpp"

#include "testing.hpp"
#include "util/temporary.hpp"

namespace stackpin {

TEST_CASE("a lock outlasts the pins of the shipped stack that it extends") {
  const TemporaryFolder folder(fs::temp_directory_path());
  write_file(folder.path() / "app.toml", "name = 'app'\nextends = 'jax-cpu'\n");
  const StackSource source = StackSource::open(folder.path() / "app.toml");
  LockFile lock = {
      source.stack,
      {{.stack = source.stack, .parent = Parent{.pins = "those of an older stackpin"}}}};
  CHECK(check_lock(source, lock).empty());
  lock.stack.extends = "jax-cuda12";
  CHECK(check_lock(source, lock).size() == 1);
}

}  // namespace stackpin
