#include "formats/stack_file.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "formats/followed_lock.hpp"
#include "formats/matrix_reader.hpp"
#include "formats/readers.hpp"
#include "formats/stack_sections.hpp"
#include "model/inheritance.hpp"
#include "model/libraries.hpp"
#include "model/rebase.hpp"
#include "python/indexes.hpp"
#include "python/requirement.hpp"
#include "util/console.hpp"

namespace stackpin {
namespace {

const KnownKeys& known_keys() {
  static const auto keys = [] {
    KnownKeys by_table = {
        {"", {"name",          "python",       "base",        "packages",
              "system",        "conda",        "bytecode",    "platform",
              "glibc",         "target",       "libraries",   "indexes",
              "image",         "copy",         "waive",       "test",
              "schema",        "tag",          "mode",        "fabric",
              "fabric_plugin", "mpi",          "matrix",      "extends",
              "override",      "requirements", "constraints", "nightly_index",
              "test_env",      "auto_system",  "source",      "override_dependencies"}},
        {"source.NAME", {"index", "env", "conda", "system"}},
        {"image", {"env", "workdir", "user", "entrypoint", "cmd", "labels"}},
        {"copy", {"from", "to", "owner"}},
        {"test", {"name", "command"}},
        {"waive", {"code", "package", "reason"}},
        {"target", {"gpus", "driver", "hosts"}}};
    for (const auto& [library, packages] : library_packages()) {
      by_table["libraries"].push_back(library);
    }
    return by_table;
  }();
  return keys;
}

std::string parse_requirement(std::string_view text) {
  return Requirement::parse(text).str();
}

std::string parse_dependency_override(std::string_view text) {
  static_cast<void>(parse_constraint(text));
  return parse_requirement(text);
}

class StackReader : TomlReader {
 public:
  StackReader(std::string_view text, const std::string& file_name, const OpenParent& open_parent)
      : TomlReader(text, file_name, known_keys()),
        m_folder(fs::path(file_name).parent_path()),
        m_open_parent(open_parent) {}

  std::vector<StackDefinition> read_all() {
    check_schema();
    check_keys(root(), "");
    const std::vector<Cell> cells = read_matrix(*this);
    if (cells.empty()) {
      return {read_definition()};
    }
    const Strings keys = keys_of(cells);
    std::vector<StackDefinition> definitions;
    for (const Cell& cell : cells) {
      fill_strings_with([&](std::string_view text) { return cell.fill(text, keys); });
      try {
        definitions.emplace_back(read_definition()).cell = cell;
      } catch (const Error& error) {
        throw Error(error.status(), fmt::format("{} (in the cell {})", error.what(), cell.name),
                    error.hint());
      }
    }
    fill_strings_with({});
    return definitions;
  }

 private:
  StackDefinition read_definition() {
    StackDefinition definition = {{.folder = m_folder}};
    Stack& stack = definition.stack;
    stack.name = value(required("name", "\"my-stack\""), parse_stack_name);
    std::optional<StackDefinition> parent = read_parent(stack);
    read_base_settings(stack, parent ? &parent->stack : nullptr);
    read_packages(stack);
    for (const auto& [key, project] : m_projects) {
      definition.requirements_files.push_back(m_folder /
                                              split_project_argument(std::get<0>(key)).path);
    }
    read_settings(stack);
    if (const toml::node* node = root().get("test_env")) {
      for (const auto& entry : assignments(*node)) {
        definition.test_env[at(*entry.second, [&] { return parse_variable_name(entry.first); })] =
            value(*entry.second, parse_one_line);
      }
    }
    if (const toml::node* node = root().get("nightly_index")) {
      definition.nightly_index = value(*node, parse_index);
    }
    if (parent) {
      stack = inherit(stack, parent->stack);
      definition.test_env.merge(parent->test_env);
    }
    check_package_indexes(stack);
    check_own_overrides(stack);
    stack = definition.in_mode(stack.mode);
    return definition;
  }

  /// None for an image, which only `lock` reads.
  std::optional<StackDefinition> read_parent(Stack& stack) const {
    const toml::node* node = root().get("extends");
    if (const toml::node* moved = root().get("override")) {
      if (node == nullptr) {
        fail(*moved, "`override` moves a parent's pins, and this stack extends none",
             "list these under `packages`");
      }
      stack.overrides = list(*moved, parse_requirement);
    }
    if (node == nullptr) {
      return std::nullopt;
    }
    stack.extends = value(*node, parse_one_line);
    if (stack.parent_image()) {
      return std::nullopt;
    }
    if (!has_extension(stack.extends, ".toml") && !contains(stack.extends, "#") &&
        stack.extends.find_first_of(":/") != std::string::npos) {
      fail(*node, fmt::format("'{}' is neither a stack file nor a shipped stack", stack.extends),
           fmt::format("for an image, write \"{}{}\"", image_parent_prefix, stack.extends));
    }
    return at(*node, [&] {
      StackDefinition parent = m_open_parent(stack.extends);
      if (parent.stack.parent_image()) {
        throw Error(Exit::bad_input,
                    stack.extends + " extends an image, so it cannot be a parent itself",
                    "build it, and extend that image");
      }
      parent.stack = rebased(parent.stack, m_folder);
      return parent;
    });
  }

  /// What all the layers depend on, and so a parent settles.
  void read_base_settings(Stack& stack, const Stack* parent) const {
    const auto refuse_change = [&](const char* key, bool differs) {
      if (root().contains(key) && differs) {
        fail(*root().get(key), fmt::format("`{}` comes from the parent, {}", key, stack.extends),
             "remove it");
      }
    };
    if (parent != nullptr) {
      stack.python = parent->python;
      stack.base = parent->base;
      stack.platform = parent->platform;
      stack.more_platforms = parent->more_platforms;
      stack.bytecode = parent->bytecode;
      stack.mpi = parent->mpi;
      stack.auto_system = parent->auto_system;
      refuse_change("base", true);
      refuse_change("platform", true);
      refuse_change("python", root().contains("python") &&
                                  value(*root().get("python"), parse_python) != stack.python);
      return;
    }
    stack.python = value(required("python", "\"3.13\""), parse_python);
    if (const toml::node* node = root().get("platform")) {
      read_platforms(*node, stack);
    }
    if (stack.extends.empty()) {
      stack.base = value(required("base", "\"bootstrap:trixie\""), parse_base);
      check_official_base(stack);
      return;
    }
    refuse_change("base", true);
    stack.base = at(*root().get("extends"),
                    [&] { return parse_base(stack.extends.substr(image_parent_prefix.size())); });
    if (stack.bootstrap_suite()) {
      fail(*root().get("extends"), stack.base + " is not an image", "make it the `base`");
    }
  }

  void read_packages(Stack& stack) {
    if (root().contains("packages") ||
        (stack.extends.empty() && !root().contains("requirements"))) {
      stack.packages = list(required("packages", "[\"jax\"]"), parse_requirement);
    }
    if (const toml::node* node = root().get("constraints")) {
      stack.constraints = list(*node, parse_constraint);
    }
    if (const toml::node* node = root().get("override_dependencies")) {
      stack.dependency_overrides = list(*node, parse_dependency_override);
    }
    stack.sources = read_source_settings(*this);
    const toml::array none;
    for (const toml::node& item :
         root().contains("indexes") ? array(*root().get("indexes")) : none) {
      if (!is_filled_with_nothing(item)) {
        stack.indexes.push_back(value(item, parse_index));
      }
    }
    const std::size_t own_indexes = stack.indexes.size();
    if (const toml::node* node = root().get("requirements")) {
      for (const std::string& path : list(*node, parse_one_line)) {
        at(*node, [&] { add_project(path, stack); });
      }
    }
    order_indexes(std::span(stack.indexes).subspan(own_indexes));
    add_sorted(stack.packages, stack.overrides);
  }

  const Project& project_at(const std::string& path, const Version& python,
                            const Platform& platform) {
    const auto key = std::tuple(path, python, platform.name);
    if (!m_projects.contains(key)) {
      const Project& project =
          m_projects.emplace(key, read_project(m_folder / path, python, platform, m_folder))
              .first->second;
      for (const std::string& sentence : project.unread) {
        warn(fmt::format("{}: {}", path, sentence));
      }
      if (!project.uv_indexes.empty() &&
          !fs::equivalent(fs::absolute(m_folder / path).parent_path(), ".")) {
        warn(path +
             ": left out the indexes of [tool.uv], which count only within that folder; name them "
             "under `indexes`");
      }
    }
    return m_projects.at(key);
  }

  void add_project(const std::string& path, Stack& stack) {
    const Project& project = project_at(path, stack.python, stack.platform);
    if (project.conda) {
      throw Error(Exit::bad_input, path + " has conda's builds, and a stack installs wheels",
                  fmt::format("`stackpin init {}` writes a stack of the same versions", path));
    }
    if (project.pins) {
      follow_lock(
          [&](const Platform& platform) -> const Project& {
            return project_at(path, stack.python, platform);
          },
          stack);
    }
    add_sorted(stack.packages, project.pins ? Strings() : project.requirements);
    add_sorted(stack.constraints, project.constraints);
    add_sorted(stack.dependency_overrides, project.overrides);
    std::ranges::copy_if(
        project.indexes, std::back_inserter(stack.indexes),
        [&](const std::string& index) { return std::ranges::count(stack.indexes, index) == 0; });
    for (const auto& [package, index] : project.package_indexes) {
      std::string& own = stack.sources[package].index;
      own = own.empty() ? index : own;
    }
  }

  void check_own_overrides(const Stack& stack) const {
    for (const TomlView item : items_in(root()["override_dependencies"])) {
      const std::string name =
          text_in(item).empty() ? "" : value(*item.node(), Requirement::parse).name;
      if (!overrides(stack, name) &&
          std::ranges::any_of(stack.pins.requirements, [&](const std::string& text) {
            return Requirement::parse(text).name == name;
          })) {
        fail(*item.node(), fmt::format("the followed lock pins {}, so no override moves it", name),
             "override it in that project, and make its lock again");
      }
    }
  }

  /// uv would take a package that is not listed from the usual indexes.
  void check_package_indexes(const Stack& stack) const {
    for (const auto& [package, node] : entries_in(root()["source"])) {
      const auto is_it = [name = normalize_name(package)](const std::string& text) {
        return Requirement::parse(text).name == name;
      };
      if (node["index"] && std::ranges::none_of(stack.packages, is_it) &&
          std::ranges::none_of(stack.dependency_overrides, is_it) &&
          std::ranges::none_of(stack.pins.requirements, is_it)) {
        fail(*node.node(), fmt::format("{} has an index, and is not under `packages`", package),
             "list it there, or remove its `index`");
      }
    }
  }

  void read_settings(Stack& stack) const {
    if (const toml::node* node = root().get("system")) {
      stack.system = list(*node, parse_system_package);
    }
    if (const toml::node* node = root().get("auto_system")) {
      stack.auto_system = flag(*node);
    }
    if (const toml::node* node = root().get("conda")) {
      stack.conda = list(*node, parse_conda_spec);
    }
    if (const toml::node* node = root().get("bytecode")) {
      stack.bytecode = flag(*node);
    }
    if (const toml::node* node = root().get("tag")) {
      stack.tag = value(*node, parse_tag_pattern);
    }
    if (const toml::node* node = root().get("mode")) {
      stack.mode = value(*node, parse_mode);
    }
    if (root().contains("fabric") || root().contains("fabric_plugin")) {
      stack.fabric = {value(required("fabric", "\"efa\""), parse_fabric_kind),
                      value(required("fabric_plugin", "\"./aws-efa-installer-1.47.0.tar.gz\""),
                            parse_fabric_plugin)};
    }
    if (const toml::node* node = root().get("mpi")) {
      stack.mpi = flag(*node);
    }
    if (const toml::node* node = root().get("glibc")) {
      stack.glibc = value(*node, parse_glibc);
    }
    if (const toml::table* table = section("target")) {
      stack.target = read_target(*this, *table, m_folder);
    }
    if (const toml::table* table = section("libraries")) {
      for (const auto& [key, node] : *table) {
        stack.libraries[std::string(key.str())] = value(node, parse_library_version);
      }
    }
    if (const toml::table* table = section("image")) {
      stack.image = read_image_settings(*this, *table);
    }
    stack.copies = read_copies(*this);
    stack.waivers = read_waivers(*this);
    stack.tests = read_tests(*this);
  }

  void check_schema() const {
    const toml::node* schema = root().get("schema");
    if (schema != nullptr && text_of(*schema) != "1") {
      fail(*schema, "this stackpin reads stack files of schema 1 only", "upgrade stackpin");
    }
  }

  void read_platforms(const toml::node& node, Stack& stack) const {
    if (!node.is_array()) {
      stack.platform = value(node, Platform::parse);
      return;
    }
    const Strings names =
        list(node, [](std::string_view text) { return std::string(Platform::parse(text).name); });
    if (names.empty()) {
      fail(node, "the list of platforms is empty", "remove it, or name linux/amd64");
    }
    stack.platform = Platform::parse(names[0]);
    std::transform(names.begin() + 1, names.end(), std::back_inserter(stack.more_platforms),
                   Platform::parse);
  }

  /// The tags of the official Python images tell what is in them.
  void check_official_base(const Stack& stack) const {
    if (!stack.base.starts_with("python:")) {
      return;
    }
    const auto version = Version::parse_prefix(stack.base.substr(stack.base.find(':') + 1));
    const std::string hint = fmt::format("did you mean 'python:{}-slim'?", stack.python.str());
    if (contains(stack.base, "alpine")) {
      fail(*root().get("base"), "Alpine has musl, and the wheels are chosen for glibc", hint);
    }
    if (version && version->size() >= 2 && version->minor_series() != stack.python) {
      fail(*root().get("base"),
           fmt::format("{} does not have Python {}", stack.base, stack.python.str()), hint);
    }
  }

  fs::path m_folder;
  const OpenParent& m_open_parent;
  /// Read once, however many cells name them.
  std::map<std::tuple<std::string, Version, std::string_view>, Project> m_projects;
};

}  // namespace

Stack StackDefinition::in_mode(Mode mode) const {
  Stack result = stack;
  result.mode = mode;
  std::erase(result.indexes, nightly_index);
  if (mode == Mode::nightly && !nightly_index.empty()) {
    result.indexes.insert(result.indexes.begin(), nightly_index);
  }
  return result;
}

std::vector<StackDefinition> parse_stack_definitions(std::string_view text,
                                                     const std::string& file_name,
                                                     const OpenParent& open_parent) {
  return StackReader(text, file_name, open_parent).read_all();
}

}  // namespace stackpin
