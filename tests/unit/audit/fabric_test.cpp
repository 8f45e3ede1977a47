#include "builders.hpp"

namespace stackpin {
namespace {

/// A plug-in, with a libfabric and a system, in which the audit finds nothing wrong.
struct FabricSetup {
  FabricPlugin plugin = {.version = Version{1, 17, 2},
                         .needs = {{"libfabric.so.1", {"FABRIC_1.8"}}},
                         .libfabric_has_efa = true,
                         .libfabric_has_cuda = true};
  const char* pins = "nvidia-nccl-cu12==2.28.3 nvidia-cuda-runtime-cu12==12.9.79";
  const char* libfabric = "1.22.0";

  [[nodiscard]] std::vector<Finding> findings() const {
    AuditTarget target = {.has_fabric = true, .fabric_plugin = plugin};
    target.conda["libfabric"] = libfabric;
    target.assume_glibc({2, 35});
    return audit_packages(wheels_from(pins), {}, target).findings;
  }
};

}  // namespace

TEST_CASE("NCCL and CUDA must suit the plug-in's release", "[audit]") {
  struct Row {
    const char* plugin;
    const char* pins;
    const char* findings;
    const char* words = "";
  };
  const char* cuda_13 = "nvidia-nccl-cu13==2.27.7 nvidia-cuda-runtime==13.0.96";
  const Table<Row> rows = {
      {"1.17.2", "nvidia-nccl-cu12==2.16.5", "error library-too-old", "needs NCCL 2.17.1"},
      {"1.17.2", "nvidia-nccl-cu12==2.17.1", ""},
      {"1.17.2", "nvidia-nccl-cu12==2.28.7", ""},
      {"1.17.2", "nvidia-nccl-cu12==2.29.2", "warning version-skew", "NCCL up to 2.28.7"},
      {"1.18.0", "nvidia-nccl-cu12==2.29.2", ""},
      // A release between two that are known is judged by the earlier.
      {"1.17.1", "nvidia-nccl-cu12==2.28.7", "warning version-skew", "NCCL up to 2.28.3"},
      {"1.17.2", "", "warning missing-library", "NCCL"},
      {"1.16.3", cuda_13, "error version-skew", "does not support CUDA 13"},
      {"1.17.0", cuda_13, ""},
      {"1.16.3", "nvidia-nccl-cu12==2.27.7 nvidia-cuda-runtime-cu12==12.9.79", ""},
      {"1.14.2", "nvidia-nccl-cu12==2.21.5", "warning unknown"},
      {"1.15.0", "nvidia-nccl-cu12==2.21.5", ""},
      {"1.21.1", "nvidia-nccl-cu12==2.21.5", ""},
      {"9.0.0", "nvidia-nccl-cu12==2.21.5", "warning unknown"},
      {"", cuda_13, "warning unknown"},
  };
  for (const Row& row : rows) {
    CAPTURE(row.plugin, row.pins);
    FabricSetup setup = {.pins = row.pins};
    setup.plugin.version = Version::parse(row.plugin);
    check_findings(setup.findings(), row.findings, row.words);
  }
}

TEST_CASE("What the plug-in is linked to must be in the image", "[audit]") {
  struct Row {
    const char* soname;
    const char* version;
    const char* findings;
    const char* words = "";
  };
  const Table<Row> rows = {
      {"libhwloc.so.15", "", ""},
      {"libcuda.so.1", "", ""},
      {"libcudart.so.12", "", ""},
      {"libcudart.so.13", "", "error missing-library", "libcudart.so.13, and the lock has CUDA 12"},
      {"libodd.so.1", "", "warning missing-library", "libodd.so.1"},
      {"libc.so.6", "GLIBC_2.35", ""},
      {"libc.so.6", "GLIBC_2.38", "error libc-too-old", "GLIBC_2.38"},
      {"libstdc++.so.6", "GLIBCXX_3.4.30", ""},
      {"libstdc++.so.6", "GLIBCXX_3.4.32", "error libc-too-old", "GLIBCXX_3.4.32"},
  };
  for (const Row& row : rows) {
    CAPTURE(row.soname, row.version);
    FabricSetup setup;
    setup.plugin.needs[row.soname].insert(row.version);
    check_findings(setup.findings(), row.findings, row.words);
  }
}

TEST_CASE("libfabric must be new enough, and have EFA and CUDA", "[audit]") {
  check_findings(FabricSetup().findings(), "");

  FabricSetup old = {.libfabric = "1.21.0"};
  check_findings(old.findings(), "error library-too-old", "libfabric 1.22");
  // The plug-in now gets the libfabric of its own archive.
  old.plugin.needs.clear();
  check_findings(old.findings(), "");

  FabricSetup unmet;
  unmet.plugin.unmet.insert("version FABRIC_9.9 of libfabric.so.1");
  check_findings(unmet.findings(), "error undefined-symbol", "FABRIC_9.9");

  FabricSetup without_efa;
  without_efa.plugin.libfabric_has_efa = false;
  check_findings(without_efa.findings(), "error missing-library", "EFA provider");

  FabricSetup without_cuda;
  without_cuda.plugin.libfabric_has_cuda = false;
  check_findings(without_cuda.findings(), "warning no-gpudirect");
}

TEST_CASE("A fabric whose plug-in was not read is unknown", "[audit]") {
  check_findings(audit_packages({}, {}, {.has_fabric = true}).findings, "warning unknown");
}

}  // namespace stackpin
