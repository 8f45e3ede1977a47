#include "formats/stack_sections.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "formats/host_report.hpp"
#include "hardware/gpu_list.hpp"
#include "python/requirement.hpp"

namespace stackpin {

Target read_target(const TomlReader& file, const toml::table& table, const fs::path& folder) {
  const toml::array none;
  const auto items = [&](const char* key) -> const toml::array& {
    return table.contains(key) ? file.array(*table.get(key)) : none;
  };
  if (items("gpus").empty() && items("hosts").empty()) {
    file.fail(table, "[target] names no GPU",
              "write gpus = [\"H100\"], or remove [target] for a CPU stack");
  }
  Target target;
  for (const toml::node& item : items("gpus")) {
    if (file.is_filled_with_nothing(item)) {
      continue;
    }
    for (const Gpu& gpu : file.value(item, parse_gpus)) {
      if (gpu.is_amd()) {
        file.fail(item, "a stack's target is NVIDIA GPUs",
                  "leave [target] out; `stackpin audit --gpu` takes AMD's too");
      }
      target.add(gpu);
    }
  }
  if (const toml::node* driver = table.get("driver")) {
    target.driver = file.value(*driver, parse_driver);
  }
  for (const toml::node& item : items("hosts")) {
    const Target host = file.value(
        item, [&](std::string_view path) { return target_of_host_report(folder / path); });
    for (const Gpu& gpu : host.gpus) {
      target.add(gpu);
    }
    if (host.driver &&
        (!target.driver || Version::parse(*host.driver) < Version::parse(*target.driver))) {
      target.driver = host.driver;
    }
  }
  if (target.gpus.empty()) {
    file.fail(table, "[target] names no GPU", "give every cell one");
  }
  return target;
}

ImageSettings read_image_settings(const TomlReader& file, const toml::table& table) {
  ImageSettings image;
  const toml::table none;
  for (const auto& entry : file.assignments(table.contains("env") ? *table.get("env") : none)) {
    const std::string text = file.text_of(*entry.second);
    image.env.insert(file.at(*entry.second, [&] {
      return std::pair(parse_variable_name(entry.first), parse_variable_value(entry.first, text));
    }));
  }
  for (const auto& entry :
       file.assignments(table.contains("labels") ? *table.get("labels") : none)) {
    const std::string text = file.text_of(*entry.second);
    image.labels.insert(file.at(*entry.second, [&] {
      return std::pair(parse_label_name(entry.first), parse_one_line(text));
    }));
  }
  if (const toml::node* node = table.get("workdir")) {
    image.workdir = file.value(*node, parse_image_path);
  }
  if (const toml::node* node = table.get("user")) {
    image.user = file.value(*node, parse_user);
  }
  if (const toml::node* node = table.get("entrypoint")) {
    image.entrypoint = file.words(*node);
  }
  if (const toml::node* node = table.get("cmd")) {
    image.cmd = file.words(*node);
  }
  return image;
}

std::vector<Copy> read_copies(const TomlReader& file) {
  const char* how = R"(start each with a line [[copy]], then write from = "src" and to = "/app")";
  std::vector<Copy> copies;
  for (const toml::table* table : file.sections("copy", how)) {
    if (!table->contains("from") || !table->contains("to")) {
      file.fail(*table, "a copy needs `from` and `to`", how);
    }
    copies.push_back(
        {file.value(*table->get("from"), parse_copy_source),
         file.value(*table->get("to"), parse_copy_destination),
         table->contains("owner") ? file.value(*table->get("owner"), Owner::parse) : Owner()});
  }
  return copies;
}

std::vector<Waiver> read_waivers(const TomlReader& file) {
  const char* how =
      "start each with a line [[waive]], and give its code, its reason and perhaps a package";
  std::vector<Waiver> waivers;
  for (const toml::table* table : file.sections("waive", how)) {
    if (!table->contains("code") || trim((*table)["reason"].value_or(std::string())).empty()) {
      file.fail(*table, "a waiver needs a code and a reason", how);
    }
    waivers.push_back(
        {file.value(*table->get("code"), parse_waivable_code),
         table->contains("package") ? file.value(*table->get("package"), normalize_name) : "",
         file.text_of(*table->get("reason"))});
  }
  return waivers;
}

std::vector<UserTest> read_tests(const TomlReader& file) {
  const char* how =
      R"(start each with a line [[test]], and give its name and a command = ["python", "-V"])";
  std::vector<UserTest> tests;
  std::set<std::string> names;
  for (const toml::table* table : file.sections("test", how)) {
    if (!table->contains("name") || !table->contains("command") ||
        file.words(*table->get("command")).empty()) {
      file.fail(*table, "a test needs a name, and a command as a list of words", how);
    }
    UserTest test = {file.value(*table->get("name"), parse_test_name),
                     file.words(*table->get("command"))};
    if (!names.insert(test.name).second) {
      file.fail(*table, fmt::format("two tests are named '{}'", test.name), "rename one");
    }
    tests.push_back(std::move(test));
  }
  return tests;
}

std::map<std::string, SourceSettings> read_source_settings(const TomlReader& file) {
  std::map<std::string, SourceSettings> sources;
  for (const auto& [package, table] : file.entries_in(file.root()["source"])) {
    if (!table.is_table() || !is_word(package, "-_.") ||
        sources.contains(normalize_name(package))) {
      file.fail(*table.node(), fmt::format("'{}' is not the one section of a package", package),
                "write [source.NAME] on a line, and below it: index, env, conda or system");
    }
    file.check_keys(*table.as_table(), "source.NAME");
    SourceSettings& settings = sources[normalize_name(package)];
    if (const toml::node* node = table["index"].node()) {
      settings.index = file.is_filled_with_nothing(*node) ? "" : file.value(*node, parse_index);
    }
    for (const auto& entry : file.entries_in(table["env"])) {
      const toml::node& node = *entry.second.node();
      settings.env[file.at(node, [&] { return parse_variable_name(entry.first); })] =
          file.value(node, parse_one_line);
    }
    if (const toml::node* node = table["conda"].node()) {
      settings.conda = file.list(*node, parse_conda_spec);
    }
    if (const toml::node* node = table["system"].node()) {
      settings.system = file.list(*node, parse_system_package);
    }
  }
  return sources;
}

}  // namespace stackpin
