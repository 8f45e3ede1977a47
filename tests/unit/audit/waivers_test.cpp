#include "builders.hpp"

namespace stackpin {

TEST_CASE("A waiver turns its own findings into notes, and no others", "[audit]") {
  struct Row {
    const char* code;
    const char* package;
    /// The packages that still have an error.
    const char* failing;
    const char* findings;
    const char* words = "waived: we know";
  };
  const char* unused =
      "error driver-too-old, error driver-too-old, error numpy-abi, note unused-waiver";
  const Table<Row> rows = {
      {"driver-too-old", "a", "b c", "error driver-too-old, error numpy-abi, note driver-too-old"},
      {"driver-too-old", "", "c", "error numpy-abi, note driver-too-old, note driver-too-old"},
      {"numpy-abi", "c", "a b", "error driver-too-old, error driver-too-old, note numpy-abi"},
      {"driver-too-old", "c", "a b c", unused, "matches no finding"},
      {"no-kernel", "", "a b c", unused, "matches no finding"},
  };
  const GpuLibrary for_cuda_13 = gpu_library("k.so", "sm_90", 13);
  const Finding of_linkage = {.code = "numpy-abi", .package = "c"};
  for (const Row& row : rows) {
    CAPTURE(row.code, row.package);
    AuditTarget target = target_from("H100", "535");
    target.waivers = {{row.code, row.package, "we know"}};
    const Audit audit =
        audit_packages({wheel_with("a", {for_cuda_13}), wheel_with("b", {for_cuda_13})},
                       {.findings = {of_linkage}}, target);
    check_findings(audit.findings, row.findings, row.words);
    Strings failing;
    for (const Finding& error : audit.errors()) {
      failing.push_back(error.package);
    }
    CHECK(join(failing, " ") == row.failing);
    CHECK(grid_text(audit) == "a: none; b: none");
  }
}

}  // namespace stackpin
