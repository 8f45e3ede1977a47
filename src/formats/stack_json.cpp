#include <algorithm>

#include "formats/json.hpp"
#include "python/requirement.hpp"
#include "util/json_reader.hpp"

// A stack as a lock holds it. What is read is checked as a stack file's values are, because
// Dockerfiles and images are made from it.

namespace stackpin {
namespace {

using Json = OrderedJson;
using Values = std::map<std::string, std::string>;

Target target_from_json(const Json& json) {
  Target target;
  for (const Json& gpu : array_at(json, "gpus")) {
    // Not looked up by name: a later release may know GPUs that this one does not.
    const auto capability = Version::parse(text_at(gpu, "capability"));
    require_valid(capability && is_word(text_at(gpu, "name"), " _-"),
                  "a GPU of the target is malformed");
    target.add({text_at(gpu, "name"), capability.value_or(Version())});
  }
  require_valid(!target.gpus.empty(), "the target names no GPU");
  if (json.contains("driver")) {
    target.driver = parse_driver(text_at(json, "driver"));
  }
  return target;
}

Strings requirements_in(const Strings& texts) {
  Strings requirements;
  for (const std::string& text : texts) {
    requirements.push_back(Requirement::parse(text).str());
  }
  std::ranges::sort(requirements);
  return requirements;
}

Json sources_to_json(const Stack& stack) {
  Json json;
  for (const auto& [package, settings] : stack.sources) {
    json[package] = {{"index", settings.index},
                     {"env", settings.env},
                     {"conda", settings.conda},
                     {"system", settings.system}};
  }
  return json;
}

SourceSettings source_settings_from_json(const Json& json) {
  SourceSettings settings = {text_at(json, "index").empty() ? ""
                                                            : parse_index(text_at(json, "index"))};
  for (const auto& [name, value] : value_at<Values>(json, "env")) {
    settings.env[parse_variable_name(name)] = parse_one_line(value);
  }
  std::ranges::transform(value_at<Strings>(json, "conda"), std::back_inserter(settings.conda),
                         parse_conda_spec);
  std::ranges::transform(value_at<Strings>(json, "system"), std::back_inserter(settings.system),
                         parse_system_package);
  return settings;
}

Json image_to_json(const ImageSettings& image) {
  Json json = {{"env", image.env}, {"labels", image.labels}};
  const auto add = [&](const char* key, const auto& value) {
    if (value) {
      json[key] = *value;
    }
  };
  add("workdir", image.workdir);
  add("user", image.user);
  add("entrypoint", image.entrypoint);
  add("cmd", image.cmd);
  return json;
}

ImageSettings image_from_json(const Json& json) {
  ImageSettings image;
  for (const auto& [name, value] : value_at<Values>(json, "env")) {
    image.env[parse_variable_name(name)] = parse_variable_value(name, value);
  }
  for (const auto& [name, value] : value_at<Values>(json, "labels")) {
    image.labels[parse_label_name(name)] = parse_one_line(value);
  }
  if (json.contains("workdir")) {
    image.workdir = parse_image_path(text_at(json, "workdir"));
  }
  if (json.contains("user")) {
    image.user = parse_user(text_at(json, "user"));
  }
  if (json.contains("entrypoint")) {
    image.entrypoint = value_at<Strings>(json, "entrypoint");
  }
  if (json.contains("cmd")) {
    image.cmd = value_at<Strings>(json, "cmd");
  }
  return image;
}

}  // namespace

Json stack_to_json(const Stack& stack) {
  Json json = {{"name", stack.name},
               {"python", stack.python.str()},
               {"base", stack.base},
               {"platform", stack.platform.name}};
  for (const Platform& platform : stack.more_platforms) {
    json["more_platforms"].push_back(platform.name);
  }
  if (stack.glibc) {
    json["glibc"] = stack.glibc->str();
  }
  if (!stack.tag.empty()) {
    json["tag"] = stack.tag;
  }
  if (!stack.extends.empty()) {
    json["extends"] = stack.extends;
    json["override"] = stack.overrides;
  }
  if (stack.mode != Mode::pinned) {
    json["mode"] = name_of(stack.mode);
  }
  json["packages"] = stack.packages;
  if (!stack.constraints.empty()) {
    json["constraints"] = stack.constraints;
  }
  if (!stack.dependency_overrides.empty()) {
    json["override_dependencies"] = stack.dependency_overrides;
  }
  if (stack.pins != FollowedPins()) {
    json["pins"] = {{"requirements", stack.pins.requirements}, {"files", stack.pins.files}};
  }
  if (!stack.sources.empty()) {
    json["source"] = sources_to_json(stack);
  }
  json["system"] = stack.system;
  if (!stack.auto_system) {
    json["auto_system"] = false;
  }
  if (!stack.conda.empty()) {
    json["conda"] = stack.conda;
  }
  if (stack.fabric) {
    json["fabric"] = {{"kind", stack.fabric->kind}, {"plugin", stack.fabric->plugin}};
  }
  if (stack.mpi) {
    json["mpi"] = true;
  }
  if (stack.bytecode) {
    json["bytecode"] = true;
  }
  if (stack.target) {
    for (const Gpu& gpu : stack.target->gpus) {
      json["target"]["gpus"].push_back({{"name", gpu.name}, {"capability", gpu.capability.str()}});
    }
    if (stack.target->driver) {
      json["target"]["driver"] = *stack.target->driver;
    }
  }
  if (!stack.libraries.empty()) {
    json["libraries"] = stack.libraries;
  }
  if (!stack.indexes.empty()) {
    json["indexes"] = stack.indexes;
  }
  if (stack.image != ImageSettings()) {
    json["image"] = image_to_json(stack.image);
  }
  for (const Copy& copy : stack.copies) {
    json["copy"].push_back({{"from", copy.from}, {"to", copy.to}, {"owner", copy.owner.str()}});
  }
  for (const Waiver& waiver : stack.waivers) {
    json["waive"].push_back(
        {{"code", waiver.code}, {"package", waiver.package}, {"reason", waiver.reason}});
  }
  for (const UserTest& test : stack.tests) {
    json["test"].push_back({{"name", test.name}, {"command", test.command}});
  }
  return json;
}

Stack stack_from_json(const Json& json) {
  Stack stack = {.name = parse_stack_name(text_at(json, "name")),
                 .python = parse_python(text_at(json, "python")),
                 .base = parse_base(text_at(json, "base")),
                 .platform = Platform::parse(text_at(json, "platform"))};
  if (json.contains("glibc")) {
    stack.glibc = parse_glibc(text_at(json, "glibc"));
  }
  stack.packages = requirements_in(value_at<Strings>(json, "packages"));
  stack.constraints = requirements_in(value_or(json, "constraints", Strings()));
  stack.overrides = requirements_in(value_or(json, "override", Strings()));
  stack.dependency_overrides = requirements_in(value_or(json, "override_dependencies", Strings()));
  if (json.contains("pins")) {
    stack.pins = {requirements_in(value_at<Strings>(json["pins"], "requirements")),
                  value_at<decltype(FollowedPins::files)>(json["pins"], "files")};
  }
  for (const auto& [package, settings] : value_or(json, "source", std::map<std::string, Json>())) {
    stack.sources[Requirement::parse(package).name] = source_settings_from_json(settings);
  }
  stack.tag = json.contains("tag") ? parse_tag_pattern(text_at(json, "tag")) : "";
  stack.extends = parse_one_line(value_or<std::string>(json, "extends", ""));
  stack.mode = parse_mode(value_or<std::string>(json, "mode", "pinned"));
  if (json.contains("fabric")) {
    stack.fabric = {parse_fabric_kind(text_at(json["fabric"], "kind")),
                    parse_fabric_plugin(text_at(json["fabric"], "plugin"))};
  }
  stack.mpi = value_or(json, "mpi", false);
  std::ranges::transform(value_at<Strings>(json, "system"), std::back_inserter(stack.system),
                         parse_system_package);
  std::ranges::sort(stack.system);
  stack.auto_system = value_or(json, "auto_system", true);
  if (json.contains("target")) {
    stack.target = target_from_json(json["target"]);
  }
  stack.libraries = value_or(json, "libraries", decltype(stack.libraries)());
  std::ranges::transform(value_or(json, "indexes", Strings()), std::back_inserter(stack.indexes),
                         parse_index);
  std::ranges::transform(value_or(json, "more_platforms", Strings()),
                         std::back_inserter(stack.more_platforms), Platform::parse);
  std::ranges::transform(value_or(json, "conda", Strings()), std::back_inserter(stack.conda),
                         parse_conda_spec);
  stack.bytecode = value_or(json, "bytecode", false);
  if (json.contains("image")) {
    stack.image = image_from_json(json["image"]);
  }
  for (const Json& copy : json.value("copy", Json::array())) {
    stack.copies.push_back({parse_copy_source(text_at(copy, "from")),
                            parse_copy_destination(text_at(copy, "to")),
                            Owner::parse(text_at(copy, "owner"))});
  }
  for (const Json& waiver : json.value("waive", Json::array())) {
    stack.waivers.push_back(
        {text_at(waiver, "code"), text_at(waiver, "package"), text_at(waiver, "reason")});
  }
  for (const Json& test : json.value("test", Json::array())) {
    require_valid(!array_at(test, "command").empty(), "a test has no command");
    stack.tests.push_back(
        {parse_test_name(text_at(test, "name")), value_at<Strings>(test, "command")});
  }
  return stack;
}

}  // namespace stackpin
