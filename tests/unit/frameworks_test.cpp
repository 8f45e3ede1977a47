#include "model/frameworks.hpp"

#include <set>

#include "testing.hpp"
#include "util/embedded.hpp"

namespace stackpin {
namespace {

TEST_CASE("every framework's check has a name of its own, and a function that exists") {
  const EmbeddedFiles modules = embedded_files_in("src/smoke/stackpin_smoke/");
  std::set<std::string> names;
  for (const Framework& framework : frameworks()) {
    CHECK(names.insert(framework.name).second);
    CHECK(framework.checks.empty() == framework.covers.empty());
    for (const Framework::SmokeCheck& check : framework.checks) {
      INFO(check.name);
      CHECK(names.insert(check.name).second);
      const Strings parts = split(check.function, ':');
      CHECK(contains(modules.at(parts.at(0) + ".py"), "\ndef " + parts.at(1) + "("));
    }
  }
  CHECK(names.contains("torch.matmul"));
}

TEST_CASE("a mistake in the table of frameworks is refused") {
  const auto with = [](const std::string& line) {
    return parse_framework_table("[[framework]]\nname = 'a'\npackages = ['a']\n" + line);
  };
  CHECK(with("").frameworks.at(0).name == "a");
  CHECK_ERROR(with("gpu_code = ['a']"), "unknown key 'gpu_code'");
  CHECK_ERROR(with("builds_for.cuda = ['a']"), "unknown key 'cuda'");
  CHECK_ERROR(with("environment.gpu.A = '1'"), "unknown key 'gpu'");
  CHECK_ERROR(with("native_packages = ['a']"), "'cpu_only_hint' is missing");
  CHECK_ERROR(with("checks = [{name = 'a.b'}]"), "'function' is missing");
  CHECK_ERROR(with("checks = ['a.b']"), "expected a table");
}

}  // namespace
}  // namespace stackpin
