#include "audit/package_support.hpp"
#include "builders.hpp"

namespace stackpin {

TEST_CASE("A package fails when all of its libraries do, or an essential one", "[audit]") {
  struct Row {
    const char* name;
    std::vector<GpuLibrary> libraries;
    const char* support;
    const char* findings;
  };
  const auto fits = [](const char* path) { return gpu_library(path, "sm_70 sm_80 sm_90", 12); };
  const auto lacks = [](const char* path) { return gpu_library(path, "sm_90a", 12); };
  const auto cuda_13 = [](const char* path) { return gpu_library(path, "sm_80 sm_90", 13); };
  const auto new_ptx = [](const char* path) { return gpu_library(path, "compute_80@8.7", 12); };
  const auto old_ptx = [](const char* path) { return gpu_library(path, "compute_80@8.0", 12); };
  const char* essential = "torch/lib/libtorch_cuda.so";
  const Table<Row> rows = {
      {"ops", {fits("a.so"), fits("b.so")}, "native", ""},
      {"ops", {fits("a.so"), old_ptx("b.so")}, "jit", ""},
      {"ops", {fits("a.so"), lacks("b.so")}, "partial", "warning no-kernel"},
      {"ops", {lacks("a.so"), lacks("b.so")}, "none", "error no-kernel"},
      {"ops", {fits("a.so"), cuda_13("b.so")}, "partial", "warning driver-too-old"},
      {"ops", {cuda_13("a.so"), cuda_13("b.so")}, "none", "error driver-too-old"},
      {"ops", {fits("a.so"), new_ptx("b.so")}, "partial", "warning ptx-too-new"},
      {"ops", {gpu_library("a.so", "sm_70 sm_90 | sm_80 sm_90")}, "partial", "warning no-kernel"},
      {"ops", {gpu_library("a.so", "other")}, "unknown", "warning unknown"},
      {"torch", {lacks(essential), fits("torch/x.so")}, "none", "error no-kernel"},
      {"torch", {cuda_13(essential), fits("torch/x.so")}, "none", "error driver-too-old"},
      {"torch", {new_ptx(essential), fits("torch/x.so")}, "none", "error ptx-too-new"},
      {"torch", {old_ptx(essential), fits("torch/x.so")}, "jit", ""},
      {"torch", {fits(essential), lacks("torch/x.so")}, "partial", "warning no-kernel"},
      // Frameworks can do without these.
      {"nvidia-cusparselt-cu12", {lacks("libcusparseLt.so.0")}, "none", "note no-kernel"},
      {"nvidia-nvshmem-cu13", {cuda_13("libnvshmem_host.so.3")}, "none", "note driver-too-old"},
      // Builds for other CUDA versions beside one that works.
      {"bnb", {lacks("lib_cuda118.so"), fits("lib_cuda128.so")}, "native", ""},
      {"bnb", {fits("lib_cuda128.so"), cuda_13("lib_cuda130.so")}, "native", ""},
      {"bnb", {fits("cu12/k.so"), lacks("cu13/k.so")}, "native", ""},
      {"bnb", {lacks("lib_cuda118.so"), lacks("lib_cuda128.so")}, "none", "error no-kernel"},
      {"bnb", {lacks("lib_cuda128.so"), cuda_13("lib_cuda130.so")}, "none", "error driver-too-old"},
      // A number that is not CUDA's names another library.
      {"vllm", {fits("_fa2.so"), lacks("_fa3.so")}, "partial", "warning no-kernel"},
  };
  const AuditTarget target = target_from("A100", "550");
  for (const Row& row : rows) {
    const auto position = &row - rows.begin();
    CAPTURE(position, row.name, row.libraries.back().path);
    const LockedPackage wheel = wheel_with(row.name, row.libraries);
    const std::string support = name_of(judge_package(wheel, target.gpus[0], 550).support);
    CHECK(support == row.support);
    check_findings(audit_packages({wheel}, {}, target).findings, row.findings);
  }
}

TEST_CASE("Each framework's main library is essential", "[audit]") {
  for (const char* path :
       {"torch/lib/libtorch_cuda.so", "torch/lib/libtorch_hip.so",
        "jax_plugins/xla_cuda12/xla_cuda_plugin.so", "tensorflow/libtensorflow_cc.so.2",
        "onnxruntime/capi/libonnxruntime_providers_cuda.so", "nvidia/cublas/lib/libcublas.so.12",
        "nvidia/cudnn/lib/libcudnn_ops.so.9", "fbgemm_gpu/fbgemm_gpu_py.so"}) {
    CAPTURE(path);
    const LockedPackage wheel =
        wheel_with("k", {gpu_library(path, "sm_90"), gpu_library("other.so", "sm_80")});
    CHECK(judge_package(wheel, Gpu::parse("A100"), 0).support == Support::none);
  }
}

TEST_CASE("no-kernel names the GPU, the file, the evidence and a fix", "[audit]") {
  const LockedPackage wheel = wheel_with("k", {gpu_library("libk.so", "2*sm_70 sm_80 sm_90")});
  const Audit audit = audit_packages({wheel}, {}, target_from("H100,RTX 5090"));
  CHECK(grid_text(audit) == "k: native none");
  check_findings(audit.findings, "error no-kernel",
                 "RTX 5090 (sm_120): libk.so is built for sm_70 sm_80 sm_90 (0 of 2");
  CHECK(contains(wording(audit.findings), "change the GPU"));
  CHECK(audit.findings.at(0).wheel_at_fault);
}

TEST_CASE("With no GPU named, the grid shows common ones and blames nothing", "[audit]") {
  const Audit audit = audit_packages(
      {wheel_with("k", {gpu_library("libk.so", "sm_90")}), wheel_with("pure", {})}, {}, {});
  check_findings(audit.findings, "");
  REQUIRE(audit.grid.rows.size() == 1);
  REQUIRE(audit.grid.gpus.size() > 1);
  for (std::size_t i = 0; i < audit.grid.gpus.size(); ++i) {
    const bool is_hopper = audit.grid.gpus[i].capability == Version{9, 0};
    CHECK(audit.grid.rows[0].cells.at(i) == (is_hopper ? Support::native : Support::none));
  }
}

TEST_CASE("A file that cannot be read is unknown, and an error if it is damaged", "[audit]") {
  for (const bool corrupt : {false, true}) {
    const LockedPackage wheel = {.name = "k",
                                 .facts = WheelFacts{.gpu = {gpu_library("a.so", "sm_90")},
                                                     .unreadable = {{"b.so", "why", corrupt}}}};
    const Audit audit = audit_packages({wheel}, {}, target_from("H100"));
    CHECK(grid_text(audit) == "k: unknown");
    check_findings(audit.findings,
                   corrupt ? "error corrupt-binary, warning unknown" : "warning unknown", "b.so");
  }
}

TEST_CASE("A parent image's packages are judged with the lock's", "[audit]") {
  AuditTarget target = target_from("A100");
  target.installed = {wheel_with("inherited", {gpu_library("a.so", "sm_90")})};
  const Audit audit =
      audit_packages({wheel_with("own", {gpu_library("b.so", "sm_80")})}, {}, target);
  CHECK(grid_text(audit) == "inherited: none; own: native");
  check_findings(audit.findings, "error no-kernel");
}

}  // namespace stackpin
