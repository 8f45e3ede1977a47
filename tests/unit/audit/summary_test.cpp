#include "audit/summary.hpp"
#include "builders.hpp"

namespace stackpin {

TEST_CASE("Fatbins outside .nv_fatbin count only where they are the library's code", "[audit]") {
  struct Row {
    const char* linked;
    const char* embedded;
    const char* relocatable;
    /// On an A100 and a B200.
    const char* grid;
  };
  const char* wide = "sm_70 sm_80 sm_90 sm_100";
  const Table<Row> rows = {
      {wide, "", "", "k: native native"},
      // As in cuFFT.
      {"", "sm_80 | sm_90", "", "k: native none"},
      // As in TensorFlow.
      {wide, "2*sm_70 sm_80 compute_90a@8.5", "", "k: native partial"},
      {"3*sm_70 sm_80 sm_90 sm_100", "2*sm_70 sm_80 compute_90a@8.5", "", "k: native native"},
      {wide, "9*sm_80 | 9*sm_90", "", "k: native native"},
      {"", "", "sm_80", "k: unknown unknown"},
      {wide, "", "sm_80", "k: native native"},
  };
  for (const Row& row : rows) {
    CAPTURE(row.linked, row.embedded, row.relocatable);
    const LibraryFacts library = {.path = "k.so",
                                  .linked_code = fatbins_from(row.linked),
                                  .embedded_code = fatbins_from(row.embedded),
                                  .relocatable_code = fatbins_from(row.relocatable)};
    const LockedPackage wheel = {.name = "k", .facts = summarize({.libraries = {library}})};
    CHECK(grid_text(audit_packages({wheel}, {}, target_from("A100,B200"))) == row.grid);
  }
}

TEST_CASE("A library's CUDA shows in the runtime that it needs, or else in its PTX", "[audit]") {
  struct Row {
    const char* needs;
    const char* fatbins;
    unsigned oldest_driver;
  };
  const Table<Row> rows = {
      {"libcudart.so.12", "sm_90", 525},
      {"libcudart.so.13", "sm_90", 580},
      {"libc.so.6", "sm_90 compute_90@8.7", 525},
      {"libc.so.6", "sm_90 compute_90@9.0", 580},
  };
  for (const Row& row : rows) {
    CAPTURE(row.needs, row.fatbins);
    LibraryFacts library = {.path = "k.so", .linked_code = fatbins_from(row.fatbins)};
    library.linkage.needed = {row.needs};
    const LockedPackage wheel = {.name = "k", .facts = summarize({.libraries = {library}})};
    const Audit audit = audit_packages({wheel}, {}, target_from("H100"));
    CHECK(audit.oldest_driver.value_or(0) == row.oldest_driver);
  }
}

}  // namespace stackpin
