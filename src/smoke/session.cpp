#include "smoke/session.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "formats/host_report.hpp"
#include "formats/lock_format.hpp"
#include "model/frameworks.hpp"
#include "model/probe_path.hpp"
#include "util/console.hpp"
#include "util/embedded.hpp"
#include "util/error.hpp"
#include "util/json_reader.hpp"
#include "util/spelling.hpp"

namespace stackpin {
namespace {

using Json = OrderedJson;

// The same as in protocol.py.
constexpr std::string_view mark = "@stackpin ";

/// Each import has a time limit of its own, so that one check may take as long as many.
constexpr std::size_t steps_for_imports = 30;

constexpr const char* stray_output =
    "look for a sitecustomize.py or a .pth file there that writes to standard output";

Error unreadable_answer(const Subject& subject, const Json::exception& cause) {
  return {Exit::undetermined,
          fmt::format("the tests in {} gave an answer that cannot be read: {}", subject.name(),
                      cause.what()),
          stray_output};
}

/// `payload` follows the request on standard input.
ProcessResult send_request(Subject& subject, const Json& request, std::chrono::seconds time_limit,
                           const std::function<void(const Json&)>& on_message,
                           const std::string& payload = {}) {
  Json files;
  for (const auto& [name, source] : embedded_files_in("src/smoke/stackpin_smoke/")) {
    files[std::string(name)] = source;
  }
  std::string pending;
  const auto take_lines = [&](std::string_view piece) {
    Strings lines = split(pending.append(piece), '\n');
    pending = lines.back();
    lines.pop_back();
    for (const std::string& line : lines) {
      if (line.starts_with(mark)) {
        try {
          on_message(parse_json(line.substr(mark.size())));
        } catch (const Json::exception& error) {
          throw unreadable_answer(subject, error);
        }
      }
    }
  };
  return subject.run_python(
      {.arguments = {"-c", files.at("loader.py").get<std::string>()},
       .feed = feed_text(Json{{"files", files}, {"request", request}}.dump() + "\n" + payload),
       .on_output = take_lines,
       .time_limit = time_limit});
}

std::string describe_end(const ProcessResult& result) {
  if (result.timed_out) {
    return "it did not answer in time";
  }
  return std::string(
      trim(fmt::format("it ended with status {}\n{}", result.status, last_lines(result.err, 6))));
}

std::string text_or_empty(const Json& message, const char* key) {
  return message.contains(key) && message[key].is_string() ? message[key].get<std::string>() : "";
}

Check parse_check(const Json& message) {
  Check check = {.name = message.at("name"),
                 .device = text_or_empty(message, "device"),
                 .seconds = message.at("seconds"),
                 .detail = text_or_empty(message, "detail"),
                 .libraries = message.value("libraries", Strings())};
  const Json measurements = message.value("measurements", Json::object());
  for (const auto& [name, value] : measurements.items()) {
    if (value.is_number()) {
      check.measurements[name] = value;
    }
  }
  for (const CheckStatus status : {CheckStatus::pass, CheckStatus::skip}) {
    if (message.at("status") == name_of(status)) {
      check.status = status;
    }
  }
  return check;
}

std::optional<Accelerator> parse_accelerator(const Json& name) {
  for (const Accelerator kind : {Accelerator::nvidia, Accelerator::amd, Accelerator::tpu}) {
    if (name == name_of(kind)) {
      return kind;
    }
  }
  return std::nullopt;
}

Contents parse_contents(const Subject& subject, const Json& answer) {
  Contents contents = {
      .packages = answer.at("packages").get<PackageVersions>(),
      .torch_accelerator = parse_accelerator(answer.at("torch_accelerator")),
      .has_probe = answer.at("has_probe"),
      .with_gpu_code = answer.at("with_gpu_code").get<std::set<std::string>>(),
      .python = answer.value("python", ""),
      .lacks_of_extras = answer.value("lacks_of_extras", std::map<std::string, Strings>())};
  for (const Json& name : answer.at("host")) {
    if (const auto accelerator = parse_accelerator(name)) {
      contents.host.insert(*accelerator);
    }
  }
  // Inside one of our images, the lock describes /opt/venv and no other environment.
  if (answer.at("lock").is_string() && (subject.is_image() || answer.at("prefix") == "/opt/venv")) {
    contents.lock = parse_lock_file(answer["lock"].get<std::string>(),
                                    fmt::format("{} in {}", lock_path_in_image, subject.name()));
    contents.target = contents.lock->stack.target;
  }
  return contents;
}

/// Without their sources, which say nothing of what is installed.
Strings plain_requirements(const Strings& texts) {
  Strings plain;
  for (const std::string& text : texts) {
    Requirement requirement = Requirement::parse(text);
    requirement.source.reset();
    plain.push_back(requirement.str());
  }
  return plain;
}

std::vector<Requirement> parse_each(const Json& answer, const char* key) {
  std::vector<Requirement> requirements;
  for (const std::string& text : answer.value(key, Strings())) {
    requirements.push_back(Requirement::parse(text));
  }
  return requirements;
}

ProbeResult probe_not_run(const std::string& cause) {
  return {{{.name = "probe", .status = CheckStatus::skip, .detail = cause}},
          {{"probe-not-run", Severity::warning, "", "stackpin-probe did not run: " + cause,
            "run `stackpin doctor` on the host to check its GPUs"}}};
}

ProbeResult probe_failed(const std::string& cause) {
  return {{{.name = "probe", .detail = cause}}};
}

ProbeResult unreadable_probe_report(const std::exception& cause) {
  return probe_failed(fmt::format("its report cannot be read: {}", cause.what()));
}

ProbeResult probe_result_of(const ProbeVerdict& verdict) {
  ProbeResult result = {verdict.checks, verdict.findings};
  for (Check& check : result.checks) {
    check.name = "probe." + check.name;
  }
  const bool says_why =
      std::ranges::find(result.checks, CheckStatus::fail, &Check::status) != result.checks.end() ||
      has_error(result.findings);
  if (!verdict.ok && !says_why) {
    result.checks.push_back(
        {.name = "probe", .detail = verdict.error.empty() ? "it gave no cause" : verdict.error});
  }
  return result;
}

/// The fields of Framework in catalogue.py.
Json describe(const Framework& framework) {
  Json checks = Json::array();
  for (const Framework::SmokeCheck& check : framework.checks) {
    checks.push_back({{"name", check.name},
                      {"function", check.function},
                      {"packages", check.packages},
                      {"needs", check.needs},
                      {"environment", check.environment},
                      {"computes", check.computes},
                      {"needs_gpu", check.needs_gpu}});
  }
  return {{"name", framework.name},
          {"environment", framework.environment},
          {"check_environment", framework.check_environment},
          {"checks", checks}};
}

Json describe(const RunSettings& settings, const Contents& contents) {
  Strings locked;
  if (contents.lock) {
    std::ranges::transform(contents.lock->packages, std::back_inserter(locked),
                           &LockedPackage::name);
  }
  Strings wanted;
  std::ranges::transform(contents.wanted, std::back_inserter(wanted), &Requirement::name);
  Json commands = Json::array();
  for (const UserTest& test : settings.commands) {
    commands.push_back({{"name", test.name}, {"command", test.command}});
  }
  Json catalogue = Json::array();
  for (const Framework& framework : frameworks()) {
    catalogue.push_back(describe(framework));
  }
  return {{"frameworks", catalogue},
          {"hardware", settings.accelerator ? name_of(*settings.accelerator) : "cpu"},
          {"cpu_frameworks", settings.cpu_frameworks},
          {"driver_withheld", settings.driver_withheld},
          {"locked", locked},
          {"wanted", wanted},
          {"commands", commands},
          {"time_limit", settings.limit_per_check.count()},
          {"x64", settings.x64 ? Json(*settings.x64) : Json()}};
}

Error unknown_check(const Subject& subject, const Json& message) {
  const std::string name = message.at("unknown");
  Strings names = {"probe"};
  for (const std::string& offered : message.at("names").get<Strings>()) {
    for (const std::string& part : {split(offered, '.')[0], split(offered, '[')[0]}) {
      if (std::ranges::find(names, part) == names.end()) {
        names.push_back(part);
      }
    }
  }
  return {Exit::bad_input, fmt::format("--only: {} has no check named '{}'", subject.name(), name),
          suggest(name, names)};
}

}  // namespace

Contents inspect_contents(Subject& subject, const std::optional<Stack>& given) {
  Json answer;
  const ProcessResult result =
      send_request(subject,
                   {{"action", "inspect"},
                    {"lock_path", lock_path_in_image},
                    {"probe_path", paths::probe},
                    {"packages", plain_requirements(given ? given->packages : Strings())},
                    {"constraints", given ? given->constraints : Strings()}},
                   std::chrono::minutes(5), [&](const Json& message) { answer = message; });
  if (!result.ok() || answer.is_null()) {
    throw Error(
        Exit::undetermined,
        fmt::format("cannot run Python in {}: {}", subject.name(), describe_end(result)),
        "the tests need Python 3.9 or later, for this machine's processor, and a writable /tmp");
  }
  try {
    Contents contents = parse_contents(subject, answer);
    contents.wanted = parse_each(answer, "wanted");
    contents.constraints = parse_each(answer, "constraints");
    if (given && given->target) {
      contents.target = given->target;
    }
    return contents;
  } catch (const Json::exception& error) {
    throw unreadable_answer(subject, error);
  }
}

ProbeResult run_probe(Subject& subject, const Contents& contents, std::chrono::seconds limit) {
  const fs::path ours = installed_probe();
  if (!contents.has_probe && !fs::exists(ours)) {
    return probe_not_run(fmt::format("there is no {}", ours.string()));
  }
  const Json request = {{"action", "probe"},
                        {"installed", contents.has_probe ? Json(paths::probe) : Json()},
                        {"time_limit", limit.count()}};
  Json answer = Json::object();
  const ProcessResult result = send_request(
      subject, request, 2 * limit + std::chrono::minutes(5),
      [&](const Json& message) { answer = message; }, contents.has_probe ? "" : read_file(ours));
  try {
    if (answer.contains("cannot_run")) {
      return probe_not_run(answer["cannot_run"]);
    }
    if (!answer.contains("report")) {
      return probe_failed(answer.value("failed", describe_end(result)));
    }
    ProbeResult probe = probe_result_of(probe_verdict_from_json(answer["report"]));
    if (answer["report"].contains("host")) {
      probe.host = parse_host_report(answer["report"].dump(), "the probe's report").host;
    }
    return probe;
  } catch (const Error& error) {
    return error.kind() == Error::Kind::unknown_schema
               ? probe_failed("the image's probe is of a newer stackpin; upgrade this one")
               : unreadable_probe_report(error);
  } catch (const std::exception& error) {
    return unreadable_probe_report(error);
  }
}

std::vector<Attempt> run_checks(Subject& subject, const Contents& contents,
                                const RunSettings& settings) {
  std::optional<std::vector<Attempt>> plan;
  std::size_t reported = 0;
  const auto on_message = [&](const Json& message) {
    if (message.contains("unknown")) {
      throw unknown_check(subject, message);
    }
    if (!plan) {
      plan.emplace();
      for (const Json& step : message.at("plan")) {
        plan->push_back({{.name = step.at("name")}, step.at("framework")});
      }
      return;
    }
    if (reported == plan->size()) {
      throw Error(
          Exit::undetermined,
          fmt::format("the tests in {} gave more results than they had planned", subject.name()),
          stray_output);
    }
    Attempt& attempt = plan->at(reported++);
    attempt.check = parse_check(message);
    message.at("outside_wheels").get_to(attempt.outside_wheels);
    attempt.remedy = text_or_empty(message, "remedy");
    for (const Json& failure : message.value("import_failures", Json::array())) {
      attempt.import_failures.push_back({failure.at("module"), failure.at("package"),
                                         failure.at("error"), failure.at("involved").get<Strings>(),
                                         failure.at("lacks").get<Strings>(),
                                         failure.at("needs_driver"), failure.at("loader_refused")});
    }
    say(fmt::format("  [{}/{}] {}", reported, plan->size(), attempt.check.name));
  };
  // The Python side limits each check. This limit is for when that side itself hangs.
  std::size_t steps = steps_for_imports + settings.commands.size();
  for (const Framework& framework : frameworks()) {
    steps += framework.checks.size();
  }
  const ProcessResult result = send_request(
      subject,
      {{"action", "run"}, {"settings", describe(settings, contents)}, {"only", settings.only}},
      static_cast<int>(steps) * (settings.limit_per_check + std::chrono::seconds(20)), on_message);
  if (!plan) {
    throw Error(
        Exit::undetermined,
        fmt::format("the tests did not start in {}: {}", subject.name(), describe_end(result)),
        "check that the engine can run this image");
  }
  for (; reported < plan->size(); ++reported) {
    plan->at(reported).check.detail = "the test run gave no result: " + describe_end(result);
  }
  return *plan;
}

}  // namespace stackpin
