#include "audit/coverage.hpp"
#include "builders.hpp"

namespace stackpin {
namespace {

struct CoverageRow {
  const char* fatbins;
  /// Each of them must get `support`.
  const char* gpus;
  const char* support;
};

void check_coverage(Table<CoverageRow> rows) {
  for (const CoverageRow& row : rows) {
    for (const Gpu& gpu : target_from(row.gpus).gpus) {
      CAPTURE(row.fatbins, gpu.name);
      const std::string support = name_of(cover(gpu_library("k.so", row.fatbins), gpu).support);
      CHECK(support == row.support);
    }
  }
}

}  // namespace

TEST_CASE("A cubin runs within its major capability, from its own minor upward", "[audit]") {
  check_coverage({
      {"sm_80", "A100,A10,L40S", "native"},
      {"sm_80", "T4,H100", "none"},
      {"sm_86", "A10,L4", "native"},
      {"sm_86", "A100", "none"},
      {"sm_70", "V100,T4", "native"},
      {"sm_75", "V100", "none"},
      {"sm_100", "B200,B300,sm_107", "native"},
      {"sm_100", "Thor,RTX 5090", "none"},
      {"sm_120", "RTX 5090,GB10", "native"},
      {"lto", "H100", "none"},
  });
}

TEST_CASE("Jetson's GPUs share PTX with the others, and no cubin", "[audit]") {
  check_coverage({
      {"sm_50", "sm_53", "none"},
      {"sm_60", "sm_62", "none"},
      {"sm_70", "sm_72", "none"},
      {"sm_80", "Orin", "none"},
      {"sm_100", "sm_101", "none"},
      {"sm_72", "T4", "none"},
      {"sm_87", "L4", "none"},
      {"sm_101", "B300", "none"},
      {"sm_87", "Orin", "native"},
      {"sm_110", "Thor", "native"},
      {"sm_80 compute_80@8.0", "Orin", "jit"},
  });
}

TEST_CASE("PTX runs on its own capability and any later one, where no cubin fits", "[audit]") {
  check_coverage({
      {"compute_80@8.0", "A100,L4,H100,B200,RTX 5090", "jit"},
      {"compute_80@8.0", "T4", "none"},
      {"compute_86@8.0", "A100", "none"},
      {"sm_80 compute_80@8.0", "A100,L4", "native"},
      {"sm_80 compute_80@8.0", "H100", "jit"},
  });
}

TEST_CASE("The suffix a means one capability, and f one family", "[audit]") {
  check_coverage({
      {"sm_90a compute_90a@8.0", "H100", "native"},
      {"sm_90a compute_90a@8.0", "A100,B200", "none"},
      {"compute_90a@8.0", "H100", "jit"},
      {"sm_100a", "B200", "native"},
      {"sm_100a compute_100a@8.6", "B300", "none"},
      {"sm_100f+zstd", "B200,B300,sm_107", "native"},
      {"sm_100f compute_100f@8.8", "H100,Thor,RTX 5090", "none"},
      {"compute_100f@8.8", "B200,B300", "jit"},
      {"sm_103f compute_103f@8.8", "B200", "none"},
      {"compute_120f@8.8", "RTX 5090,GB10", "jit"},
  });
}

TEST_CASE("ROCm code runs on its processor, or on those of a generic target", "[audit]") {
  check_coverage({
      {"gfx90a", "MI250X", "native"},
      {"gfx90a", "MI100,MI300X,H100", "none"},
      {"gfx942", "gfx950", "none"},
      {"sm_90 compute_50@6.0", "MI300X", "none"},
      {"gfx9-generic", "gfx900,gfx902,gfx904,gfx906,gfx909,gfx90c", "native"},
      {"gfx9-generic", "gfx908,gfx90a,gfx942", "none"},
      {"gfx9-4-generic", "gfx940,gfx941,gfx942,gfx950", "native"},
      {"gfx9-4-generic", "gfx908,gfx90a", "none"},
      {"gfx10-1-generic", "gfx1010,gfx1013", "native"},
      {"gfx10-1-generic", "gfx1030", "none"},
      {"gfx10-3-generic", "gfx1030,gfx1036", "native"},
      {"gfx10-3-generic", "gfx1010,gfx1100", "none"},
      {"gfx11-generic", "gfx1100,gfx1103,gfx1150,gfx1153", "native"},
      {"gfx11-generic", "gfx1030,gfx1200", "none"},
      {"gfx12-generic", "gfx1200,gfx1201", "native"},
      {"gfx12-generic", "gfx1100", "none"},
      {"amdgcnspirv", "MI300X,gfx1100", "jit"},
      {"amdgcnspirv", "H100", "none"},
      {"amdgcnspirv gfx942", "MI300X", "native"},
  });
}

TEST_CASE("A library is judged by its core", "[audit]") {
  check_coverage({
      // Fatbins for one architecture, which host code chooses among.
      {"sm_70 sm_80 sm_90 | 2*sm_90a", "V100,A100,H100", "native"},
      {"sm_80 | sm_90", "A100,H100", "native"},
      {"sm_80 | sm_90", "V100", "none"},
      // Strays for an architecture that the library has dropped.
      {"sm_80 sm_90 | sm_70", "V100", "none"},
      {"sm_80 sm_90 | 9*sm_70", "V100", "none"},
      // It is generations that count, and not cubins.
      {"sm_70 sm_90 | sm_80 sm_86 sm_89", "A100", "none"},
      {"sm_70 sm_80 | sm_80 sm_90", "V100,H100", "partial"},
      {"sm_70 sm_80 | sm_80 sm_90", "A100", "native"},
      {"sm_70 sm_80 compute_80@8.0 | sm_80 sm_90", "H100", "jit"},
      // Fewer than one fatbin in 40.
      {"sm_70 sm_80 | 39*sm_90a", "A100", "native"},
      {"sm_70 sm_80 | 40*sm_90a", "A100", "partial"},
      {"sm_52 compute_52@8.0 | 50*sm_90a", "A100", "partial"},
  });
}

TEST_CASE("The architectures of cuDNN 9.19 and NCCL 2.28 for CUDA 13", "[audit]") {
  const char* cudnn = "20*sm_75 sm_80 sm_90a sm_100f sm_120f sm_121 compute_121@9.1";
  const char* nccl = "12*sm_75 sm_80 sm_90 sm_100 sm_110 sm_120 compute_120@9.0 | 4*sm_100f";
  check_coverage({
      {cudnn, "T4,A100,L4,H100,B200,B300,RTX 5090,GB10", "native"},
      {cudnn, "V100,Thor", "none"},
      {nccl, "T4,A100,L4,H100,B200,B300,Thor,RTX 5090,GB10", "native"},
      {nccl, "V100", "none"},
  });
  const GpuLibrary library = gpu_library("libnccl.so.2", nccl);
  CHECK(cover(library, Gpu::parse("H100")).total == 16);
  CHECK(cover(library, Gpu::parse("H100")).usable == 12);
  CHECK(cover(library, Gpu::parse("B200")).usable == 16);
}

TEST_CASE("Code of an unknown kind, or still to be linked, never counts as support", "[audit]") {
  check_coverage({
      {"other", "H100", "unknown"},
      {"sm_80 other", "H100", "unknown"},
      {"sm_80 other", "A100", "native"},
  });
  GpuLibrary unlinked = gpu_library("k.so", "sm_90");
  unlinked.relocatable = true;
  CHECK(cover(unlinked, Gpu::parse("H100")).support == Support::unknown);
}

}  // namespace stackpin
