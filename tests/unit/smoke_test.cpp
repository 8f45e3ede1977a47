#include "smoke/smoke_test.hpp"

#include <unistd.h>

#include "testing.hpp"
#include "util/temporary.hpp"

using namespace stackpin;

namespace {

constexpr CheckStatus pass = CheckStatus::pass;

const RunSettings& on_gpu() {
  static const RunSettings settings = {.accelerator = Accelerator::nvidia};
  return settings;
}

Attempt jax_on(const std::string& device, CheckStatus status = pass) {
  return {{"jax.jit", status, device}, "jax"};
}

/// The failed checks, and the findings that are more than notes.
Strings complaints(std::vector<Attempt> attempts, const RunSettings& settings,
                   const PackageVersions& packages = {{"jax", "1"}}, bool probed = false) {
  SmokeResult result;
  if (probed) {
    result.checks.push_back({"probe.launch", pass, "gpu:0"});
  }
  judge(std::move(attempts), {packages}, settings, result);
  Strings found;
  for (const Check& check : result.checks) {
    if (check.status == CheckStatus::fail) {
      found.push_back(check.detail);
    }
  }
  for (const Finding& finding : result.findings) {
    if (finding.severity != Severity::note) {
      found.push_back(finding.code);
    }
  }
  return found;
}

}  // namespace

TEST_CASE("a framework's check must run on the device that was asked for") {
  CHECK(complaints({jax_on("gpu"), jax_on("", CheckStatus::skip)}, on_gpu()).empty());
  CHECK(complaints({jax_on("gpu"), jax_on("cpu")}, on_gpu()) ==
        Strings{"it ran on the CPU, not the GPU"});
  CHECK(complaints({jax_on("cpu+gpu")}, on_gpu()).size() == 1);
  CHECK(complaints({jax_on("gpu")}, {}).size() == 1);
  CHECK(complaints({jax_on("tpu")}, {.accelerator = Accelerator::tpu}).empty());
  CHECK(complaints({jax_on("gpu")}, {.accelerator = Accelerator::amd}).empty());
}

TEST_CASE("a run in which nothing ran fails") {
  CHECK(complaints({}, {}, {}) == Strings{"nothing-ran"});
  CHECK(complaints({{{"imports", CheckStatus::skip}}}, {}, {}) == Strings{"nothing-ran"});
  CHECK(complaints({{{"imports", pass}}}, {}, {}).empty());
}

TEST_CASE("imports and the user's commands prove no GPU") {
  CHECK(complaints({{{"imports", pass}}, {{"user.mine", pass}}}, on_gpu(), {}) ==
        Strings{"nothing-ran"});
}

TEST_CASE("the probe alone is enough only where no framework is installed") {
  CHECK(complaints({}, on_gpu(), {{"numpy", "2"}}, true).empty());
  CHECK(complaints({}, on_gpu(), {{"tensorrt", "1"}}, true) ==
        Strings{"nothing-ran", "not-proven"});
  CHECK(complaints({jax_on("", CheckStatus::skip)}, on_gpu(), {{"jax", "1"}}, true) ==
        Strings{"nothing-ran", "not-proven"});
  CHECK(complaints({jax_on("cpu")}, on_gpu(), {{"jax", "1"}}, true).size() == 1);
}

TEST_CASE("a CPU build beside a GPU framework is held to the CPU, and proves no GPU") {
  const Contents both = {{{"jax", "1"}, {"jax-cuda12-plugin", "1"}, {"torch", "2.9.0+cpu"}}};
  RunSettings settings = on_gpu();
  settings.cpu_frameworks = cpu_companions(both, Accelerator::nvidia);
  CHECK(settings.cpu_frameworks == Strings{"torch"});
  const Attempt torch = {{"torch.matmul", pass, "cpu"}, "torch"};
  CHECK(complaints({jax_on("gpu"), torch}, settings, both.packages).empty());
  CHECK(complaints({torch}, settings, both.packages, true).at(0) == "nothing-ran");

  CHECK(cpu_companions({{{"jax", "1"}, {"nvidia-cublas", "1"}}}, Accelerator::nvidia).empty());
  CHECK(cpu_companions({.packages = {{"torch", "2"}, {"fbgemm-gpu-cpu", "1"}},
                        .torch_accelerator = Accelerator::nvidia},
                       Accelerator::nvidia) == Strings{"fbgemm"});
  Contents tpu = {.packages = {{"jax", "1"}, {"libtpu", "1"}, {"torch", "2"}},
                  .torch_accelerator = Accelerator::nvidia};
  CHECK(cpu_companions(tpu, Accelerator::tpu) == Strings{"torch"});
  tpu.packages.emplace("torch-xla", "2");
  CHECK(cpu_companions(tpu, Accelerator::tpu).empty());
}

TEST_CASE("auto follows the lock's target or, lacking a lock, what is installed") {
  const PackageVersions gpu_build = {{"jax-cuda12-plugin", "1"}};
  CHECK(expects_gpu({gpu_build}));
  CHECK(expects_gpu({{{"torch", "2.9.0+cu128"}}}));
  CHECK(expects_gpu({{{"torch", "2.9.0+rocm6.4"}}}));
  CHECK(expects_gpu({.packages = {{"torch", "2.5.1"}}, .torch_accelerator = Accelerator::nvidia}));
  CHECK_FALSE(expects_gpu({{{"torch", "2.9.0+cpu"}, {"nvidia-ml-py", "1"}}}));
  CHECK_FALSE(expects_gpu({gpu_build, Lock()}));
  CHECK(expects_gpu({.lock = Lock(), .target = Target()}));
}

TEST_CASE("the packages choose the accelerator, and the host settles a tie") {
  const PackageVersions two = {{"libtpu", "1"}, {"nvidia-cublas", "1"}};
  CHECK(choose_accelerator({}) == Accelerator::nvidia);
  CHECK(choose_accelerator({.host = {Accelerator::amd}}) == Accelerator::amd);
  CHECK(choose_accelerator({.packages = {{"jax-rocm7-plugin", "1"}},
                            .host = {Accelerator::nvidia}}) == Accelerator::amd);
  CHECK(choose_accelerator({two}) == Accelerator::tpu);
  CHECK(choose_accelerator({.packages = two, .host = {Accelerator::nvidia}}) ==
        Accelerator::nvidia);
}

TEST_CASE("an AMD container joins the group that owns the host's device") {
  const TemporaryFolder dev(fs::temp_directory_path());
  const auto flags = [&](const char* engine) {
    return join(device_flag_choices(engine, Accelerator::amd, dev.path()).at(0), " ");
  };
  const std::string files = "--device /dev/kfd --device /dev/dri";
  CHECK(flags("docker") == files);
  File::open_to_append(dev.path() / "kfd");
  CHECK(flags("docker") == files + " --group-add=" + std::to_string(getegid()));
  CHECK(flags("podman") == files + " --group-add=keep-groups --security-opt=label=disable");
}
