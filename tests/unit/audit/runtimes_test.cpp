#include "builders.hpp"

namespace stackpin {
namespace {

std::vector<Finding> audit_runtime_need(const char* runtime, const char* version,
                                        const AuditTarget& target) {
  WheelFacts facts;
  facts.runtimes[runtime] = {version_from(version), "k.so"};
  return audit_packages({{.name = "k", .facts = facts}}, {}, target).findings;
}

}  // namespace

TEST_CASE("A binary may need no newer glibc or libstdc++ than the system has", "[audit]") {
  struct Row {
    const char* glibc;
    const char* runtime;
    const char* newest_met;
    const char* oldest_unmet;
  };
  const Table<Row> rows = {
      {"2.28", "GLIBC", "2.28", "2.29"},       {"2.17", "GLIBC", "2.2.5", "2.18"},
      {"2.17", "GLIBCXX", "3.4.19", "3.4.20"}, {"2.28", "GLIBCXX", "3.4.25", "3.4.26"},
      {"2.31", "GLIBCXX", "3.4.28", "3.4.29"}, {"2.34", "GLIBCXX", "3.4.29", "3.4.30"},
      {"2.35", "GLIBCXX", "3.4.30", "3.4.31"}, {"2.36", "GLIBCXX", "3.4.30", "3.4.31"},
      {"2.39", "GLIBCXX", "3.4.33", "3.4.34"},
  };
  for (const Row& row : rows) {
    CAPTURE(row.glibc, row.runtime);
    AuditTarget target;
    target.assume_glibc(version_from(row.glibc));
    check_findings(audit_runtime_need(row.runtime, row.newest_met, target), "");
    check_findings(audit_runtime_need(row.runtime, row.oldest_unmet, target), "error libc-too-old",
                   std::string(row.runtime) + "_" + row.oldest_unmet);
    check_findings(audit_runtime_need(row.runtime, row.oldest_unmet, {}), "");
  }
}

TEST_CASE("A base image's own libstdc++ counts, or else conda's", "[audit]") {
  Lock lock = {.glibc = {2, 28}};
  const auto findings_for = [&](const char* version) {
    return audit_runtime_need("GLIBCXX", version, AuditTarget::of(lock));
  };
  lock.base = BaseFacts{.glibc = {2, 28}, .glibcxx = Version{3, 4, 32}};
  check_findings(findings_for("3.4.32"), "");
  check_findings(findings_for("3.4.33"), "error libc-too-old");

  lock.base = BaseFacts{.glibc = {2, 28}};
  check_findings(findings_for("3.4"), "error libc-too-old", "no libstdc++");

  lock.conda = {{.name = "libstdcxx", .version = "15.1"}, {.name = "python", .version = "3.12.1"}};
  check_findings(findings_for("3.4.33"), "");
}

}  // namespace stackpin
