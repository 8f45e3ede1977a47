#include "formats/lock_format.hpp"
#include "formats/stack_file.hpp"
#include "formats/stack_source.hpp"
#include "hardware/drivers.hpp"
#include "hardware/gpu_code.hpp"
#include "model/image_reference.hpp"
#include "python/python_version.hpp"
#include "python/requirement.hpp"
#include "testing.hpp"

using namespace stackpin;

namespace {

Stack parse_stack_file(std::string_view text, const std::string& file_name) {
  return parse_stack_definitions(text, file_name, {}).at(0).stack;
}

Stack stack_with(const std::string& lines) {
  return parse_stack_file("name = 'a'\npython = '3.13'\nbase = 'b'\n" + lines, "s.toml");
}

Lock shipped_lock() {
  return StackSource::open("jax-cuda12").read_lock().value_or(LockFile()).first();
}

}  // namespace

TEST_CASE("a requirement cannot carry options to uv, or a password to the lock") {
  CHECK_ERROR(Requirement::parse("a\n--index-url x"), "line break");
  CHECK_ERROR(Requirement::parse("a; os_name == 'x' --hash=y"), "not an environment marker");
  CHECK_ERROR(Requirement::parse("a @ https://u:secret@h/a.whl"), "'a @ https://h/a.whl'");
}

TEST_CASE("image names round-trip, and bad ones are refused") {
  for (const char* name : {"a", "a/b-c:1.0_x", "localhost:5000/a__b:t"}) {
    CHECK(ImageReference::parse(name).str() == name);
  }
  CHECK(ImageReference::parse("a:1").qualified() == "docker.io/library/a:1");
  CHECK(ImageReference::parse("h.io/a").qualified() == "h.io/a");
  for (const char* name :
       {"", "A", "a:", "a b", "-a", "a..b", "a@sha256:1", "https://h/a", "a\nRUN x"}) {
    CHECK_ERROR(ImageReference::parse(name), "is not an image name");
  }
}

TEST_CASE("a stack file's errors give the line and the way out") {
  CHECK_ERROR(stack_with("pakages = []"),
              "s.toml:4: unknown key 'pakages' | did you mean 'packages'?");
  CHECK_ERROR(stack_with("packages = []\ngpus = []"),
              "s.toml:5: unknown key 'gpus' | it belongs under [target]");
  CHECK_ERROR(stack_with("[target]\npackages = []"), "move it above [target]");
  CHECK_ERROR(stack_with("packages = [\n'a',\n'b=1']"), "s.toml:6: bad requirement 'b=1'");
  CHECK_ERROR(stack_with("packages = 'jax'"), "did you mean [\"jax\"]?");
  CHECK_ERROR(stack_with("packages = []\n[target]\ndriver = '550'"), "names no GPU");
  CHECK_ERROR(stack_with("packages = []\n[libraries]\ncudn = '9'"), "did you mean 'cudnn'?");
  CHECK_ERROR(stack_with("packages = []\nsystem = ['git; id']"),
              "not the name of a Debian package");
  CHECK_ERROR(stack_with("packages = []\nplatform = 'linux/amd46'"), "did you mean 'linux/amd64'?");
  CHECK_ERROR(stack_with("packages = []\nindexes = ['https://u:p@h/']"),
              "put the login in ~/.netrc");
  CHECK_ERROR(stack_with("packages = []\n[[waive]]\ncode = 'no-kernels'\nreason = 'x'"),
              "did you mean 'no-kernel'?");
  CHECK_ERROR(
      parse_stack_file("name='a'\npython='3.13'\nbase='python:3.11-slim'\npackages=[]", "s.toml"),
      "s.toml:3: python:3.11-slim does not have Python 3.13");
  CHECK_ERROR(stack_with("schema = 2"), "upgrade stackpin");
  CHECK_ERROR(stack_with(""), "'packages' is missing");
  CHECK_ERROR(parse_base("bootstrap:trixy"), "did you mean 'bootstrap:trixie'?");
  CHECK_ERROR(parse_base("boostrap:trixie"), "did you mean 'bootstrap:trixie'?");
  CHECK_ERROR(parse_python("3.13.5"), "did you mean '3.13'?");
  CHECK_ERROR(parse_stack_name("My Stack"), "did you mean 'my-stack'?");
}

TEST_CASE("reordering and respelling a stack is not drift, and a real change is") {
  const Stack stack = stack_with("packages = ['A_b >= 1', 'c']\n[target]\ngpus = ['H100', 'a100']");
  CHECK(stack ==
        stack_with("packages = ['c', 'a-b>=1', 'c']\n[target]\ngpus = ['A100', 'p5.48xlarge']"));
  CHECK(describe_changes(stack, stack_with("packages = ['a-b>=2', 'c']")) ==
        Strings{"target: was A100, H100, is now the CPU", "packages: removed a-b>=1",
                "packages: added a-b>=2"});
}

TEST_CASE("a lock round-trips") {
  const Lock lock = shipped_lock();
  REQUIRE(lock.find("jaxlib") != nullptr);
  CHECK(parse_lock_file(format_lock_file(lock), "l") == lock);
}

TEST_CASE("installed versions are judged by their release numbers") {
  CHECK(satisfies("2.9.1+cu128", "==2.9.*"));
  CHECK(satisfies("2.9.0.dev20250310", ">=2.9,<3"));
  CHECK(satisfies("9.10.1.4", "!=9.10.0.*"));
  CHECK(satisfies("2.5", "~=2.1"));
  CHECK_FALSE(satisfies("2.5", "~=2.1.0"));
  CHECK_FALSE(satisfies("2.10.0", "==2.1.*"));
  CHECK_FALSE(satisfies("9.8", ">9.8.0"));
}

TEST_CASE("drivers follow from CUDA and PTX, and what is newer than the table needs more") {
  CHECK(driver_for_cuda(12) == 525);
  CHECK(driver_for_ptx(85) == 555);
  CHECK(driver_for_cuda(99) > driver_for_ptx(95));
}

TEST_CASE("GPU code round-trips as text") {
  const std::string text = "sm_80+zstd sm_90a compute_100f@8.8 gfx90a lto other";
  CHECK(format_images(parse_images(text)) == text);
  CHECK(GpuImage::parse("tile_100").kind == GpuImage::Kind::other);
}

TEST_CASE("a damaged lock is refused") {
  const Lock lock = shipped_lock();
  const LockedPackage& first = lock.packages.at(0);
  const auto parse_with = [&](const std::string& from, const std::string& to) {
    return parse_lock_file(replace_all(format_lock_file(lock), from, to), "l");
  };
  CHECK_ERROR(parse_with("\"schema\": 1", "\"schema\": 2"), "upgrade stackpin");
  CHECK_ERROR(parse_with(first.sha256, "../../x"), "sha256 of");
  CHECK_ERROR(parse_with(first.file, "../" + first.file), "is not a wheel of");
  CHECK_ERROR(parse_with('"' + first.version + '"', "\"99\""), "is not version 99");
  CHECK_ERROR(parse_with("\"size\": " + std::to_string(first.size), "\"size\": -1"), "size of");
  CHECK_ERROR(parse_with("\"size\": ", "\"size\": -"), "the Debian package apt");
  CHECK_ERROR(parse_with("\n  \"glibc\"", "\n<<<<<<< ours\n  \"glibc\""), "merge conflict");
  CHECK_ERROR(parse_lock_file("[]", "l"), "l is not a valid lock");
}
