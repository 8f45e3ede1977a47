#include "proof/statements.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "formats/json.hpp"
#include "util/date.hpp"
#include "util/environment.hpp"
#include "util/error.hpp"
#include "util/sha256.hpp"
#include "util/temporary.hpp"

namespace stackpin {
namespace {

using Json = OrderedJson;

constexpr const char* run_name = "stackpin test";
constexpr int run_schema = 1;

Json resource(const std::string& name, const std::string& digest) {
  return {{"name", name},
          {"digest", {{"sha256", digest.starts_with("sha256:") ? hex_of(digest) : digest}}}};
}

/// The page of the CI job, if this is one.
std::string invocation() {
  if (const auto run = get_env("GITHUB_RUN_ID")) {
    return without_credentials(fmt::format("{}/{}/actions/runs/{}",
                                           get_env("GITHUB_SERVER_URL").value_or(""),
                                           get_env("GITHUB_REPOSITORY").value_or(""), *run));
  }
  return without_credentials(get_env("CI_JOB_URL").value_or(""));
}

void add_inputs(const Lock& lock, Json& inputs) {
  const auto add = [&](const Json& input) {
    if (std::ranges::find(inputs, input) == inputs.end()) {
      inputs.push_back(input);
    }
  };
  if (lock.base) {
    add(resource(lock.stack.base, lock.base->digest.empty() ? lock.base->id : lock.base->digest));
  }
  for (const auto& [name, package] : with_files(lock.system)) {
    add(resource(fs::path(package.file).filename(), package.sha256));
  }
  for (const CondaPackage& package : lock.conda) {
    add(resource(package.file, package.sha256));
  }
  if (lock.fabric) {
    add(resource("fabric_plugin", lock.fabric->sha256));
  }
  for (const LockedPackage& package : lock.packages) {
    add(resource(package.file, package.sha256));
    if (const auto& source = package.source; source && source->kind == Source::Kind::git) {
      add({{"uri", "git+" + without_credentials(source->address())},
           {"digest", {{"gitCommit", source->pin}}}});
    }
  }
}

TestRecord record_from_json(const Json& run, const std::string& result) {
  if (const int schema = value_at<int>(run, "schema"); schema != run_schema) {
    throw Error(Exit::undetermined,
                fmt::format("its schema is {}, and this stackpin reads {}", schema, run_schema),
                "upgrade stackpin", Error::Kind::unknown_schema);
  }
  TestRecord record = {.time = text_at(run, "time"),
                       .passed = result == "PASSED" || result == "WARNED",
                       .has_warnings = result == "WARNED",
                       .device = text_at(run, "device"),
                       .platform = text_at(run, "platform"),
                       .needs_gpu = value_at<bool>(run, "needs_gpu"),
                       .partial = text_at(run, "partial")};
  record.host = test_host_from_json(run.at("host"));
  record.variables = text_at(run, "variables");
  record.after = value_at<Strings>(run, "after");
  for (const Json& entry : array_at(run, "checks")) {
    Check check = {.name = text_at(entry, "name"), .device = text_at(entry, "device")};
    for (const CheckStatus status : {CheckStatus::pass, CheckStatus::skip}) {
      check.status = entry.at("status") == name_of(status) ? status : check.status;
    }
    record.passed = record.passed && check.status != CheckStatus::fail;
    record.checks.push_back(check);
  }
  return record;
}

}  // namespace

Json describe_test(const TestRecord& record, const std::string& image_id) {
  Json checks = Json::array();
  std::map<CheckStatus, std::set<std::string>> names;
  for (const Check& check : record.checks) {
    checks.push_back(
        {{"name", check.name}, {"status", name_of(check.status)}, {"device", check.device}});
    names[check.status].insert(check.name);
  }
  std::erase_if(names[CheckStatus::pass],
                [&](const std::string& name) { return names[CheckStatus::fail].contains(name); });
  Json run = resource(run_name, image_id);
  run["annotations"] = {{"schema", run_schema},
                        {"stackpin", STACKPIN_VERSION},
                        {"time", record.time},
                        // Two runs within a second would otherwise be one record.
                        {"run", unique_suffix()},
                        {"device", record.device},
                        {"platform", record.platform},
                        {"needs_gpu", record.needs_gpu},
                        {"partial", record.partial},
                        {"host", test_host_to_json(record.host)},
                        {"checks", checks},
                        {"variables", record.variables},
                        {"after", record.after}};
  const char* success = record.has_warnings ? "WARNED" : "PASSED";
  Json json = {{"result", record.passed ? success : "FAILED"},
               {"configuration", Json::array({run})},
               {"passedTests", names[CheckStatus::pass]},
               {"failedTests", names[CheckStatus::fail]}};
  if (!invocation().empty()) {
    json["url"] = invocation();
  }
  return json;
}

Json describe_build(const std::vector<Lock>& installed, const Json& parameters,
                    const std::string& started) {
  Json inputs = Json::array();
  for (const Lock& lock : installed) {
    add_inputs(lock, inputs);
  }
  Json metadata = {{"startedOn", started}, {"finishedOn", format_time(std::time(nullptr))}};
  if (!invocation().empty()) {
    metadata["invocationId"] = invocation();
  }
  return {{"buildDefinition",
           {{"buildType", "urn:stackpin:build:1"},
            {"externalParameters", parameters},
            {"resolvedDependencies", inputs}}},
          {"runDetails",
           {{"builder",
             {{"id", "urn:stackpin:builder"}, {"version", {{"stackpin", STACKPIN_VERSION}}}}},
            {"metadata", metadata}}}};
}

std::string format_statement(const std::string& name, const std::string& digest, const char* type,
                             const Json& predicate) {
  const Json statement = {{"_type", "https://in-toto.io/Statement/v1"},
                          {"subject", Json::array({resource(name, digest)})},
                          {"predicateType", type},
                          {"predicate", predicate}};
  return statement.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::optional<TestStatement> parse_test_statement(const std::string& text) {
  const Json json = parse_json(text);
  if (json.at("predicateType") != predicate::test_result) {
    return std::nullopt;
  }
  for (const Json& run : json.at("predicate").value("configuration", Json::array())) {
    if (run.is_object() && run.value("name", Json()) == run_name) {
      TestStatement statement;
      statement.record =
          record_from_json(run.at("annotations"), text_at(json["predicate"], "result"));
      statement.record.id = digest_of(text);
      for (const Json& subject : array_at(json, "subject")) {
        statement.subjects.push_back("sha256:" + subject.at("digest").value("sha256", ""));
      }
      return statement;
    }
  }
  return std::nullopt;
}

}  // namespace stackpin
