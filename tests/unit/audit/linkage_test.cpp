#include <algorithm>

#include "builders.hpp"

namespace stackpin {
namespace {

/// Each list is of words. An import may name the library of its version, as in "f@libcore.so".
LibraryFacts shared_library(const char* path, const char* needs = "", const char* exports = "",
                            const char* imports = "") {
  LibraryFacts library = {.path = path, .machine = 62};
  library.linkage.needed = split_words(needs);
  for (const std::string& symbol : split_words(exports)) {
    library.exports.push_back(symbol_hash(symbol));
  }
  std::ranges::sort(library.exports);
  for (const std::string& symbol : split_words(imports)) {
    const Strings parts = split(symbol + "@", '@');
    library.imports[parts.at(0)] = parts.at(1);
  }
  return library;
}

PackageFacts package_with(const char* name, const std::vector<LibraryFacts>& libraries) {
  return {.name = name, .version = "1", .libraries = libraries};
}

}  // namespace

TEST_CASE("A library that is loaded must find those that it needs", "[audit]") {
  struct Row {
    const char* path;
    const char* needs;
    const char* findings;
    const char* words = "";
  };
  const Table<Row> rows = {
      {"app/_C.so", "libc.so.6 libm.so.6 libstdc++.so.6 libgcc_s.so.1 libz.so.1", ""},
      {"app/_C.so", "libcuda.so.1 libnvidia-ml.so.1", ""},
      {"app/_C.so", "libcublas.so.12 libssl-1a.so.1.1.1k", ""},
      {"app/_C.so", "libcublas.so.13", "error missing-library", "add nvidia-cublas"},
      {"app/_C.so", "libcudart.so.12", "error missing-library", "add nvidia-cuda-runtime"},
      {"app/_C.so", "libcusparseLt.so.0", "error missing-library", "add nvidia-cusparselt"},
      {"app/_C.so", "libc10.so", "error missing-library", "add torch"},
      {"app/_C.so", "libtensorflow_framework.so.2", "error missing-library", "add tensorflow"},
      {"app/_C.so", "libGL.so.1", "error missing-library", "libGL.so.1 (for app/_C.so)"},
      // These open libraries at run time.
      {"app.libs/libcudnn-1a2b.so.8.9.7", "", "error missing-library", "libcudnn_ops_infer.so.8"},
      {"nvidia/libcudnn.so.9", "", "error missing-library", "libcudnn_graph.so.9"},
      {"jax_plugins/xla_cuda12/xla_cuda_plugin.so", "", "error missing-library", "libcudart.so.12"},
      {"jax_plugins/xla_cuda13/xla_cuda_plugin.so", "", "error missing-library", "libcublas.so.13"},
  };
  const PackageFacts cublas =
      package_with("nvidia-cublas-cu12", {shared_library("nvidia/libcublas.so.12")});
  const LibraryFacts bundled = shared_library("app.libs/libssl-1a.so.1.1.1k");
  for (const Row& row : rows) {
    CAPTURE(row.path, row.needs);
    const PackageFacts app = package_with("app", {shared_library(row.path, row.needs), bundled});
    check_findings(findings_of_set({app, cublas}, {}), row.findings, row.words);
  }
}

TEST_CASE("A library that is not loaded costs only its own part", "[audit]") {
  struct Row {
    const char* path;
    const char* needs;
    const char* findings;
  };
  const Table<Row> rows = {
      {"app/_C.so", "libcufft.so.11", "warning missing-library"},
      {"app/_C.so", "libGL.so.1", "note missing-library"},
      {"app/tensorrt.so", "libnvinfer.so.10 libcufft.so.11", ""},
      {"app/mpi.so", "libmpi.so.40", ""},
      {"app/verbs.so", "libibverbs.so.1", ""},
      {"cupy_backends/cuda/libs/cudnn.so", "libcudnn.so.8", ""},
      // An essential library is no plug-in, whatever it needs.
      {"torch/libtorch_cuda.so", "libmpi.so.40 libcudnn.so.9",
       "error missing-library, error missing-library"},
  };
  for (const Row& row : rows) {
    CAPTURE(row.path, row.needs);
    const PackageFacts app =
        package_with("app", {shared_library(row.path, row.needs), shared_library("app/main.so")});
    check_findings(check_set({app}, {}, ImportTrace()).findings, row.findings);
  }
}

TEST_CASE("One build that links is enough, among those for several CUDA versions", "[audit]") {
  const PackageFacts app = package_with("app", {shared_library("k_cuda118.so", "libcublas.so.11"),
                                                shared_library("k_cuda128.so", "libcublas.so.12")});
  const PackageFacts cublas = package_with("cublas", {shared_library("libcublas.so.12")});
  const LockAudit audit = check_set({app, cublas}, {}, ImportTrace());
  check_findings(audit.findings, "");
  CHECK(audit.uses.unused == std::set<std::string>{"k_cuda118.so"});
  check_findings(check_set({app}, {}, ImportTrace()).findings, "error missing-library");
}

TEST_CASE("The system may provide a library, which is then not read", "[audit]") {
  struct Row {
    const char* needs;
    System system;
    const char* findings;
  };
  const Table<Row> rows = {
      {"libGL.so.1", {.sonames = {"libGL.so.1"}}, ""},
      {"libGL.so.1", {.debian = {{"libgl1", "1"}}}, ""},
      {"libGL.so.2", {.debian = {{"libgl1", "1"}}}, "error missing-library"},
      {"libglib-2.0.so.0", {.debian = {{"libglib2.0-0t64", "1"}}}, ""},
      {"libcublas.so.12", {.sonames = {"libcublas.so.12"}}, "warning unknown"},
      {"libcublas.so.12", {System::Knowledge::none}, "warning missing-library"},
  };
  for (const Row& row : rows) {
    CAPTURE(row.needs);
    const PackageFacts app = package_with("app", {shared_library("app/_C.so", row.needs)});
    check_findings(findings_of_set({app}, row.system), row.findings);
  }
}

TEST_CASE("A library that is linked to another package must find its symbols", "[audit]") {
  struct Row {
    const char* needs;
    const char* imports;
    const char* findings;
    const char* words = "";
  };
  const Table<Row> rows = {
      {"libc10.so", "_ZN2at3addEi f@libc10.so", ""},
      {"libc10.so", "_ZN2at3addEl", "error undefined-symbol",
       "ext.so needs at::add(long), not found in torch 1"},
      {"libc10.so", "g@libc10.so", "error undefined-symbol", "needs g,"},
      // The driver and the C runtime have these.
      {"libc10.so", "cuInit nvmlInit_v2 dlopen", ""},
      // A library that was not read may have any symbol but torch's.
      {"libc10.so libgomp.so.1", "GOMP_barrier", "error missing-library"},
      {"libc10.so libgomp.so.1", "GOMP_barrier _ZN3c101fEv",
       "error missing-library, error undefined-symbol", "needs c10::f(), not"},
      {"libc.so.6", "g", ""},
  };
  const PackageFacts torch =
      package_with("torch", {shared_library("torch/libc10.so", "", "_ZN2at3addEi f")});
  for (const Row& row : rows) {
    CAPTURE(row.needs, row.imports);
    const auto ext = package_with("ext", {shared_library("ext.so", row.needs, "", row.imports)});
    check_findings(findings_of_set({ext, torch}, {}), row.findings, row.words);
  }
}

TEST_CASE("A symbol version must be defined by the library that is loaded", "[audit]") {
  const auto core = [](const char* name, const char* path, const char* version) {
    PackageFacts package = package_with(name, {shared_library(path, "", "f")});
    package.libraries[0].linkage.defined_versions.insert(version);
    return package;
  };
  const PackageFacts older = core("older", "older/libcore.so", "V1");
  const PackageFacts newer = core("newer", "newer/libcore.so", "V2");
  PackageFacts ext = package_with("ext", {shared_library("ext/_C.so", "libcore.so")});
  ElfLinkage& linkage = ext.libraries[0].linkage;
  linkage.needed_versions["libcore.so"] = {"V2"};

  check_findings(findings_of_set({ext, newer}, {}), "");
  const std::vector<Finding> findings = findings_of_set({ext, older}, {});
  check_findings(findings, "error undefined-symbol", "version V2 of libcore.so");
  CHECK(join(findings.at(0).remedies, " ") == "ext!=1 older!=1");

  linkage.search_path = {"$ORIGIN/../newer"};
  check_findings(findings_of_set({ext, older, newer}, {}), "");
  linkage.search_path = {"$ORIGIN/../older"};
  check_findings(findings_of_set({ext, newer, older}, {}), "error undefined-symbol");
}

}  // namespace stackpin
