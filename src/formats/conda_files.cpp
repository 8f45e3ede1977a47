#include "formats/conda_files.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "formats/project_python.hpp"
#include "formats/requirements_file.hpp"
#include "formats/yaml_reader.hpp"
#include "util/embedded.hpp"
#include "util/glob.hpp"
#include "util/toml_reader.hpp"

namespace stackpin {
namespace {

const TomlReader& conda_names() {
  static const TomlReader table(embedded_file("src/formats/data/conda.toml"), "conda.toml");
  return table;
}

/// The lines of a list, each of which must be text.
Strings lines_in(const YamlNode& list, const fs::path& path) {
  Strings lines;
  for (const YamlNode& item : list.kind == YamlNode::Kind::list ? list.items : std::vector{list}) {
    if (item.kind == YamlNode::Kind::text && list.kind == YamlNode::Kind::list) {
      lines.push_back(item.text);
    } else if (item.kind != YamlNode::Kind::absent) {
      throw Error(Exit::bad_input,
                  fmt::format("{}:{}: expected a list of plain lines under '{}'", path.string(),
                              item.line, list.key),
                  "start each with a dash and a space");
    }
  }
  return lines;
}

void add_conda_line(const YamlNode& item, const fs::path& path, CondaEnvironment& conda) {
  const std::string text = item.kind == YamlNode::Kind::table
                               ? item["sel(linux)"].text + item["sel(unix)"].text
                               : item.text;
  const bool is_selector = item.items.size() == 1 && item.items[0].key.starts_with("sel(");
  if (item.kind == YamlNode::Kind::absent || (is_selector && text.empty())) {
    return;
  }
  // YAML joins a line that is indented too far to the one above it.
  if (const std::string name = CondaSpec::parse(text).name;
      !is_word(name, "._-+") || name.starts_with('-') || contains(text, " - ")) {
    throw Error(Exit::bad_input,
                fmt::format("{}:{}: this is neither one conda package nor a list under `pip:`",
                            path.string(), item.line),
                "write one such as `- numpy=1.26`, and check the colons and the indentation");
  }
  conda.specs.emplace_back(trim(text));
}

}  // namespace

CondaSpec CondaSpec::parse(std::string_view text) {
  text = trim(text);
  const std::size_t colons = text.find("::");
  const std::string_view spec = text.substr(colons == std::string_view::npos ? 0 : colons + 2);
  const std::string_view name = spec.substr(0, spec.find_first_of(" =<>!~["));
  return {std::string(text.substr(0, colons == std::string_view::npos ? 0 : colons)),
          lowercase(name), std::string(trim(spec.substr(name.size())))};
}

std::string CondaSpec::specifiers() const {
  std::string text = rest;
  if (text.starts_with("[version=") && text.ends_with(']') && !contains(text, "build")) {
    text = join(split_words(text.substr(text.find('=') + 1), "'\"]"), "");
  }
  for (const char* op : {"=", "<", ">", ","}) {
    text = replace_all(replace_all(text, std::string(op) + " ", op), " ,", ",");
  }
  const std::string op = text.substr(0, text.find_first_not_of("=<>!~"));
  if (!op.empty() && op != "=" && op != "==") {
    text = text.substr(0, text.find(' '));
    // conda lets a bound end in .*, which means nothing there.
    return contains(text, "!=") || contains(text, "==") ? text : replace_all(text, ".*", "");
  }
  const Strings fields = split_words(text, " =");
  if (fields.empty() || fields[0] == "*") {
    return "";
  }
  // =1.11 means 1.11.*, unless a build follows.
  const bool is_series =
      fields[0].ends_with('*') || (op == "=" && fields.size() == 1 && Version::parse(fields[0]));
  return "==" + fields[0].substr(0, fields[0].find_last_not_of(".*") + 1) + (is_series ? ".*" : "");
}

std::string python_name_of_conda(const std::string& name) {
  const toml::table& table = conda_names().root();
  static const Strings same = split_words(table["same"].value_or(""));
  return std::ranges::count(same, name) > 0 ? normalize_name(name)
                                            : table["renamed"][name].value_or("");
}

bool chooses_cuda(const std::string& conda_name) {
  return std::ranges::count(conda_names().words(*conda_names().root().get("cuda")), conda_name) > 0;
}

Project read_conda_environment(const ProjectRequest& request) {
  const fs::path& path = request.path;
  const YamlNode root = parse_yaml(read_user_text(path), path);
  if (root["dependencies"].kind != YamlNode::Kind::list) {
    throw Error(Exit::bad_input,
                path.string() +
                    " is YAML with no list of `dependencies`, so it is no conda environment file",
                "give an environment.yml, a lock, or a requirements file");
  }
  CondaEnvironment conda = {.channels = lines_in(root["channels"], path)};
  Strings pip;
  for (const YamlNode& item : root["dependencies"].items) {
    if (item.items.size() == 1 && item.items[0].key == "pip") {
      std::ranges::copy(lines_in(item["pip"], path), std::back_inserter(pip));
    } else {
      add_conda_line(item, path, conda);
    }
  }
  Project project = read_pip_lines(path, pip);
  std::string python;
  for (const std::string& text : conda.specs) {
    const CondaSpec spec = CondaSpec::parse(text);
    python = spec.name == "python" ? spec.specifiers() : python;
  }
  project.python = python_choices(request, python).at(0);
  if (!allows_python(python, project.python)) {
    throw Error(
        Exit::bad_input,
        fmt::format("{} is for Python {}, and not {}", path.string(), python, project.python.str()),
        "leave out --python");
  }
  for (const YamlNode& entry : root.items) {
    if (!matches_any({"name", "channels", "dependencies", "prefix"}, entry.key)) {
      project.not_kept.push_back(fmt::format(
          "'{}'{}", entry.key,
          entry.key == "variables" ? "; they go under [image] as `env`" : ", which is not read"));
      // Such as a `pip:` that is not indented.
      if (entry.kind == YamlNode::Kind::list && entry.key != "platforms") {
        project.unread.push_back(
            fmt::format("'{}' is outside `dependencies`, so conda does not install it", entry.key));
      }
    }
  }
  project.conda = std::move(conda);
  return project;
}

}  // namespace stackpin
