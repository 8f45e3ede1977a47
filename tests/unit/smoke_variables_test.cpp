#include <cstdlib>

#include "smoke/smoke_test.hpp"
#include "testing.hpp"
#include "util/temporary.hpp"

namespace stackpin {
namespace {

/// An environment whose JAX only says what JAX_ENABLE_X64 is.
Subject telling_environment(const fs::path& folder) {
  REQUIRE(run({.arguments = {"python3", "-m", "venv", "--without-pip", folder}}).ok());
  const fs::path packages = fs::directory_iterator(folder / "lib")->path() / "site-packages";
  make_folders(packages / "jax-1.0.dist-info");
  write_file(packages / "jax-1.0.dist-info/METADATA", "Name: jax\nVersion: 1.0\n");
  write_file(packages / "jax-1.0.dist-info/RECORD", "jax.py,,\n");
  write_file(packages / "jax.py",
             "import os\nraise ValueError('saw ' + os.environ['JAX_ENABLE_X64'])\n");
  return Subject::environment(folder);
}

std::vector<Check> checks_of(Subject& subject) {
  const Stack stack = {.tests = {{"mine", {"printenv", "JAX_ENABLE_X64"}}}};
  Timings timings;
  return smoke_test(subject,
                    {.device = DeviceChoice::cpu,
                     .stack = stack,
                     .only = {"jax.jit", "user"},
                     .limit_per_check = std::chrono::minutes(1)},
                    timings)
      .checks;
}

TEST_CASE("JAX is tested at one precision when the run is given one, and not the shell") {
  const TemporaryFolder folder;
  Subject subject = telling_environment(folder.path());
  setenv("JAX_ENABLE_X64", "0", 1);
  const std::vector<Check> both = checks_of(subject);
  subject.set_variables({{"JAX_ENABLE_X64", "True"}});
  const std::vector<Check> one = checks_of(subject);
  unsetenv("JAX_ENABLE_X64");

  CHECK(both.size() == 3);
  REQUIRE(one.size() == 2);
  CHECK(one[0].name == "jax.jit[x64=1]");
  CHECK(contains(one[0].detail, "saw 1"));
  CHECK(one[1].detail == "exit status 0: 1");

  subject.set_variables({{"JAX_ENABLE_X64", "double"}});
  CHECK_ERROR(checks_of(subject), "JAX_ENABLE_X64 cannot be 'double'");
}

}  // namespace
}  // namespace stackpin
