#include "formats/host_report.hpp"

#include "cluster/fleet.hpp"
#include "formats/lock_format.hpp"
#include "testing.hpp"
#include "util/json_reader.hpp"
#include "util/temporary.hpp"

namespace stackpin {
namespace {

Target target_of(const std::string& text) {
  const TemporaryFolder folder;
  write_file(folder.path() / "node.json", text);
  return target_of_host_report(folder.path() / "node.json");
}

std::string report_with(const std::string& gpus, const std::string& driver = R"("550.54.14")") {
  return R"({"schema": 1, "ok": false, "host": {"driver": )" + driver + R"(, "gpus": [)" + gpus +
         "]}}";
}

TEST_CASE("a host report gives each model once, and the driver") {
  const Target target = target_of(report_with(R"(
      {"name": "NVIDIA H100 80GB HBM3", "capability": "9.0"},
      {"name": "NVIDIA H100 80GB HBM3", "capability": "9.0"},
      {"name": "NVIDIA A100-SXM4-40GB MIG 1g.5gb", "capability": "8.0"})"));
  CHECK(target.describe() == "A100, H100 with driver 550.54.14");
}

TEST_CASE("a GPU that the table lacks, or has wrong, goes by its capability, and can be locked") {
  const Target target = target_of(report_with(R"json(
      {"name": "NVIDIA Z9 (rev. 2)", "capability": "14.2"},
      {"name": "NVIDIA RTX A2000", "capability": "8.9"})json",
                                              "null"));
  CHECK(target.describe() == "sm_89, sm_142");
  const Lock lock = {
      .stack = {.name = "a", .python = {3, 13}, .base = "python:3.13", .target = target},
      .glibc = {2, 28}};
  CHECK(parse_lock_file(format_lock_file(lock), "a.lock.json").stack.target == target);
}

TEST_CASE("a lock stays good when its unknown GPU gets a name, and for no other change of GPU") {
  const auto differ = [](const char* locked, const char* now) {
    return !describe_changes(Stack{.target = Target{{Gpu::parse(locked)}}},
                             Stack{.target = Target{{Gpu::parse(now)}}})
                .empty();
  };
  CHECK(!differ("sm_90", "H100"));
  CHECK(differ("sm_90", "A100"));
  CHECK(differ("H100", "H200"));
  CHECK(differ("H100", "sm_90"));
}

TEST_CASE("what is not a usable host report is refused with its cause") {
  const std::string gpu = R"({"name": "T4", "capability": "7.5"})";
  CHECK_ERROR(target_of_host_report("absent.json"), "absent.json does not exist");
  CHECK_ERROR(target_of(""), "node.json is not a host report");
  CHECK_ERROR(target_of("[1]"), "it has no schema");
  CHECK_ERROR(target_of(R"({"schema": 2})"), "is 2, and this stackpin reads 1 | upgrade");
  CHECK_ERROR(target_of(R"({"schema": 1, "ok": true})"), "it describes no host");
  CHECK_ERROR(target_of(R"({"schema": 1, "error": {"message": "no disk"}})"), "failed: no disk");
  CHECK_ERROR(target_of(R"({"schema": 1, "host": {"gpus": 8}})"), "'gpus' is not a list");
  CHECK_ERROR(target_of(report_with("")), "node.json lists no NVIDIA GPU");
  CHECK_ERROR(target_of(report_with("1")), "is not a host report");
  CHECK_ERROR(target_of(report_with(R"({"capability": "90"})")), "not a compute capability");
  CHECK_ERROR(target_of(report_with(gpu, R"("12.4")")), "is a CUDA version");
}

TEST_CASE("a host keeps the members that this release does not know, in their order") {
  const std::string host = R"({"zone":"b","gpus":[{"capability":null,"fans":2}],"name":"a"})";
  const Host read = parse_host_report(R"({"schema": 1, "host": )" + host + "}", "a.json").host;
  CHECK(read.as_written->dump() == host);
  CHECK(read.nvidia_devices.size() == 1);
  CHECK(read.gpus.empty());
}

TEST_CASE("a report whose network cannot be read gives a target, and is not compared") {
  const std::string text = R"({"schema": 1, "host": {"fabric": {"providers": [1]},
                               "gpus": [{"name": "T4", "capability": "7.5"}]}})";
  CHECK(target_of(text).describe() == "T4");
  CHECK_ERROR(cluster::NodeReport::parse(text, "a.json"), "a.json is not a host report");
}

TEST_CASE("the probe's verdict is read without its host") {
  const ProbeVerdict verdict = probe_verdict_from_json(
      parse_json(R"({"schema": 1, "ok": false, "error": {"message": "no disk"}, "host": 1})"));
  CHECK(!verdict.ok);
  CHECK(verdict.error == "no disk");
  CHECK_ERROR(probe_verdict_from_json(parse_json(R"({"schema": 2})")), "its schema is 2");
}

}  // namespace
}  // namespace stackpin
