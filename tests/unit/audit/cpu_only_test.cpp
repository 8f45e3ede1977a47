#include "builders.hpp"

namespace stackpin {

TEST_CASE("A framework needs GPU code when a GPU is named", "[audit]") {
  struct Row {
    const char* without_kernels;
    const char* with_kernels;
    const char* findings;
    const char* words = "";
  };
  const Table<Row> rows = {
      {"jaxlib", "", "error cpu-only", "jax[cuda12]"},
      {"torch", "", "error cpu-only", "CUDA build of torch"},
      {"tensorflow-cpu", "", "error cpu-only", "tensorflow[and-cuda]"},
      {"onnxruntime", "", "error cpu-only", "onnxruntime-gpu"},
      {"jaxlib torch", "", "error cpu-only, error cpu-only"},
      {"jaxlib", "jax-cuda12-pjrt", ""},
      {"numpy", "torch", ""},
      {"", "tensorflow", ""},
      {"", "onnxruntime-gpu", ""},
      // Another framework has GPU code.
      {"jaxlib", "torch", "warning cpu-only"},
      {"fbgemm-gpu-cpu", "torch", "warning cpu-only", "fbgemm-gpu in place of"},
      // A library of NVIDIA's is no framework.
      {"torch", "nvidia-nccl-cu12", "error cpu-only"},
  };
  for (const Row& row : rows) {
    CAPTURE(row.without_kernels, row.with_kernels);
    std::vector<LockedPackage> wheels;
    for (const std::string& name : split_words(row.without_kernels)) {
      wheels.push_back(wheel_with(name.c_str(), {}));
    }
    for (const std::string& name : split_words(row.with_kernels)) {
      wheels.push_back(wheel_with(name.c_str(), {gpu_library("k.so", "sm_80")}));
    }
    // No rule on versions applies to this one.
    for (LockedPackage& wheel : wheels) {
      wheel.version = "0.1";
    }
    check_findings(audit_packages(wheels, {}, target_from("A100")).findings, row.findings,
                   row.words);
    check_findings(audit_packages(wheels, {}, {}).findings, "");
  }
}

TEST_CASE("A framework that has not been scanned is not called a CPU build", "[audit]") {
  check_findings(audit_packages(wheels_from("torch==2.9.0"), {}, target_from("A100")).findings, "");
}

}  // namespace stackpin
