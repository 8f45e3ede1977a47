#include "audit/rules.hpp"
#include "builders.hpp"

namespace stackpin {
namespace {

struct PairCase {
  const char* pins;
  /// Empty where the rule must not fire.
  const char* findings = "";
  const char* gpus = "";
};

struct PairTable {
  /// The rule's `package`, `other` and `must_be`, which tell it from the rest.
  std::string rule;
  std::vector<PairCase> cases;
};

std::string key_of_rule(const Rules::Pair& rule) {
  return rule.package + " " + rule.other + " " + rule.must_be;
}

std::vector<PairTable> pair_tables() {
  const char* skew = "error version-skew";
  const char* too_old = "error library-too-old";
  return {
      {"jax-cuda* jaxlib =={release}.*",
       {{"jax-cuda12-pjrt==0.7.0 jaxlib==0.4.38", skew},
        {"jax-cuda13-plugin==0.7.0 jaxlib==0.7.1", skew},
        {"jax-cuda12-pjrt==0.7.0 jaxlib==0.7.0"},
        {"jax-cuda12-pjrt==0.7.0.post1 jaxlib==0.7.0"},
        {"jax-cuda12-pjrt==0.4.35 jaxlib==0.4.34"},
        {"jax-cuda12-pjrt==0.7.0"}}},
      {"jax jaxlib <={release}",
       {{"jax==0.4.20 jaxlib==0.4.31", skew},
        {"jax==0.4.31 jaxlib==0.4.31"},
        {"jax==0.4.35 jaxlib==0.4.34"}}},
      {"jax flax >0.12.12",
       {{"jax==0.12.2 flax==0.12.12", skew},
        {"jax==0.12.2 flax==0.12.13"},
        {"jax==0.12.1 flax==0.12.12"}}},
      {"jax-cuda12-pjrt nvidia-cudnn-cu12 >=9.8",
       {{"jax-cuda12-pjrt==0.6.2 nvidia-cudnn-cu12==9.5.1.17", too_old},
        {"jax-cuda12-pjrt==0.6.2 nvidia-cudnn-cu12==9.8.0.87"},
        {"jax-cuda12-pjrt==0.6.1 nvidia-cudnn-cu12==9.5.1.17"}}},
      {"jax-cuda13-pjrt nvidia-cudnn-cu13 >=9.12",
       {{"jax-cuda13-pjrt==0.8.0 nvidia-cudnn-cu13==9.11.0", too_old},
        {"jax-cuda13-pjrt==0.8.0 nvidia-cudnn-cu13==9.12.0"},
        {"jax-cuda13-pjrt==0.8.0 nvidia-cudnn-cu12==9.11.0"}}},
      {"jax-cuda12-plugin nvidia-cusparse-cu12 >=12.1",
       {{"jax-cuda12-plugin==0.7.0 nvidia-cusparse-cu12==12.0.2", too_old},
        {"jax-cuda12-plugin==0.7.0 nvidia-cusparse-cu12==12.1.0"}}},
      {"jax-cuda12-plugin nvidia-cudnn-cu12 !=9.10.0.*",
       {{"jax-cuda12-plugin==0.7.0 nvidia-cudnn-cu12==9.10.0.56", skew},
        {"jax-cuda12-plugin==0.7.0 nvidia-cudnn-cu12==9.10.1"},
        {"jax-cuda12-plugin==0.6.1 nvidia-cudnn-cu12==9.10.0.56"}}},
      {"nvidia-cublas-cu12 nvidia-cudnn-cu12 >=9.10.1",
       {{"jax-cuda12-plugin==0.7.0 nvidia-cublas-cu12==12.9 nvidia-cudnn-cu12==9.8",
         "warning version-skew"},
        {"jax-cuda12-plugin==0.7.0 nvidia-cublas-cu12==12.9 nvidia-cudnn-cu12==9.10.1"},
        {"jax-cuda12-plugin==0.7.0 nvidia-cublas-cu12==12.8 nvidia-cudnn-cu12==9.8"},
        {"nvidia-cublas-cu12==12.9 nvidia-cudnn-cu12==9.8"}}},
      {"nvidia-cublas* nvidia-cublas* >=13.2",
       {{"jax-cuda12-plugin==0.7.0 nvidia-cublas-cu12==12.8", "warning library-too-old", "B200"},
        {"jax-cuda13-plugin==0.8.0 nvidia-cublas==13.1", "warning library-too-old", "H100,Thor"},
        {"jax-cuda13-plugin==0.8.0 nvidia-cublas==13.2", "", "B200"},
        {"jax-cuda13-plugin==0.8.0 nvidia-cublas==13.1", "", "H100,RTX 5090"},
        {"jax-cuda13-plugin==0.8.0 nvidia-cublas==13.1"},
        {"jax-cuda12-plugin==0.7.0 nvidia-cublas-cu12==12.6", "", "B200"},
        {"nvidia-cublas==13.1", "", "B200"}}},
      {"fbgemm-gpu* torch ==2.{minor+5}.*",
       {{"fbgemm-gpu==1.4.2 torch==2.10.0", skew},
        {"fbgemm-gpu-genai==1.4.2 torch==2.8.0", skew},
        {"fbgemm-gpu==1.4.2", "error missing-library"},
        {"fbgemm-gpu==1.4.2 torch==2.9.1+cu128"},
        {"fbgemm-gpu==1.6.0 torch==2.11.0"}}},
      {"fbgemm-gpu* torch ==2.{minor-4}.*",
       {{"fbgemm-gpu==0.8.0 torch==2.5.0", skew},
        {"fbgemm-gpu==0.8.0", "error missing-library"},
        {"fbgemm-gpu==0.8.0 torch==2.4.1"},
        {"fbgemm-gpu==0.5.0 torch==2.5.0"}}},
  };
}

}  // namespace

TEST_CASE("Every rule on versions has a case that fires and one that does not", "[audit]") {
  const std::vector<PairTable> tables = pair_tables();
  CHECK(tables.size() == rules().pairs.size());
  for (const Rules::Pair& rule : rules().pairs) {
    const std::string key = key_of_rule(rule);
    bool fires = false;
    bool stays_quiet = false;
    for (const PairTable& table : tables) {
      for (const PairCase& row : table.rule == key ? table.cases : std::vector<PairCase>()) {
        CAPTURE(key, row.pins, row.gpus);
        const bool must_fire = !std::string_view(row.findings).empty();
        (must_fire ? fires : stays_quiet) = true;
        const Audit audit = audit_packages(wheels_from(row.pins), {}, target_from(row.gpus));
        check_findings(audit.findings, row.findings, must_fire ? rule.why : "");
      }
    }
    INFO("pair_tables() lacks a case for " + key);
    CHECK(fires);
    CHECK(stays_quiet);
  }
}

TEST_CASE("A broken rule tells lock how to mend it from either side", "[audit]") {
  const Audit audit = audit_packages(wheels_from("fbgemm-gpu==1.4.2 torch==2.10.0"), {}, {});
  CHECK(join(audit.findings.at(0).remedies, " ") == "torch==2.9.* fbgemm-gpu!=1.4.2");
}

TEST_CASE("A lone wheel is not blamed for a package that it lacks", "[audit]") {
  const AuditTarget lone = {.is_whole_environment = false};
  check_findings(audit_packages(wheels_from("fbgemm-gpu==1.4.2"), {}, lone).findings, "");
}

TEST_CASE("A wheel that was built against another framework version is a warning", "[audit]") {
  struct Row {
    const char* tool;
    const char* version;
    const char* findings;
  };
  const Table<Row> rows = {
      {"torch", "2.9.0", ""},
      {"torch", "2.8.0", "warning version-skew"},
      {"jax", "0.6.2", "warning version-skew"},
      {"setuptools", "70", ""},
  };
  for (const Row& row : rows) {
    CAPTURE(row.tool, row.version);
    auto wheels = wheels_from("ext==1 jax==0.7.0 setuptools==80 torch==2.9.0");
    wheels[0].source.emplace().built_with[row.tool] = row.version;
    check_findings(audit_packages(wheels, {}, {}).findings, row.findings);
  }
}

}  // namespace stackpin
