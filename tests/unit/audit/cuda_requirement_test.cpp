#include "builders.hpp"

namespace stackpin {

TEST_CASE("The target's driver must meet the image's NVIDIA_REQUIRE_CUDA", "[audit]") {
  struct Row {
    const char* requirement;
    const char* driver;
    const char* findings;
    const char* words = "";
  };
  // A space means "or", and a comma "and".
  const char* or_tesla = "cuda>=12.8 brand=tesla,driver>=535,driver<536";
  const Table<Row> rows = {
      {"cuda>=12.4", "545", "warning driver-too-old", "driver 545 has CUDA 12.3"},
      {"cuda>=12.4", "550.54.14", ""},
      {"cuda>=12.4", "580", ""},
      {"cuda>=12.4", "", ""},
      {"cuda>12.4", "550", "warning driver-too-old"},
      {"", "470", ""},
      {or_tesla, "530", "warning driver-too-old"},
      {or_tesla, "535", "note driver-too-old", "tesla"},
      {or_tesla, "550", "warning driver-too-old"},
      {or_tesla, "570", ""},
      {"cuda>=13.0 driver>=535", "550", ""},
      {"cuda>=12.0,driver>=570", "550", "warning driver-too-old"},
  };
  for (const Row& row : rows) {
    CAPTURE(row.requirement, row.driver);
    AuditTarget target = target_from("", row.driver);
    target.cuda_requirement = row.requirement;
    check_findings(audit_packages({}, {}, target).findings, row.findings, row.words);
  }
}

TEST_CASE("A stack's variables override what its base asks of the driver", "[audit]") {
  struct Row {
    const char* name;
    const char* value;
    const char* findings;
  };
  const Table<Row> rows = {
      {"OTHER", "true", "warning driver-too-old"},
      {"NVIDIA_DISABLE_REQUIRE", "true", ""},
      {"NVIDIA_DISABLE_REQUIRE", "false", "warning driver-too-old"},
      {"NVIDIA_REQUIRE_CUDA", "cuda>=12.0", ""},
  };
  for (const Row& row : rows) {
    CAPTURE(row.name, row.value);
    Lock lock = {.base = BaseFacts{.cuda_requirement = "cuda>=12.4"}};
    lock.stack.target = Target{.driver = "535"};
    lock.stack.image.env[row.name] = row.value;
    check_findings(audit_packages({}, {}, AuditTarget::of(lock)).findings, row.findings);
  }
}

}  // namespace stackpin
