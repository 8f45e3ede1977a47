#include "formats/poetry_dependency.hpp"

#include <fmt/core.h>

#include <utility>

#include "formats/source_spelling.hpp"
#include "python/marker.hpp"
#include "python/python_version.hpp"

namespace stackpin {
namespace {

std::string from_poetry_term(const std::string& term) {
  const std::string op = term.substr(0, term.find_first_not_of("^~=<>!"));
  const std::string version = replace_all(term.substr(op.size()), ".x", ".*");
  const Version floor = release_of(version);
  if (version == "*" || version.empty()) {
    return "";
  }
  if (op == "^" || op == "~") {
    // ^ holds the first number that is not 0, and ~ the first two.
    std::size_t held = 0;
    while (held + 1 < floor.size() && (op == "^" ? floor.part(held) == 0 : held == 0)) {
      ++held;
    }
    std::string ceiling;
    for (std::size_t i = 0; i < held; ++i) {
      ceiling += fmt::format("{}.", floor.part(i));
    }
    return fmt::format(">={},<{}{}", replace_all(version, ".*", ""), ceiling, floor.part(held) + 1);
  }
  if (op.empty() || op == "=") {
    return "==" + version;
  }
  return op + (op == "==" || op == "!=" ? version : replace_all(version, ".*", ""));
}

std::string marker_of_python(const std::string& ranges) {
  Strings alternatives;
  for (const std::string& range : split_words(ranges, "|")) {
    Strings tests;
    for (const std::string& specifier : split_words(range, ",")) {
      const std::size_t start = std::min(specifier.find_first_not_of("=<>!~"), specifier.size());
      const std::string version = specifier.substr(start);
      const std::string op = specifier.substr(0, start);
      // To Poetry, 3.11.1 is after 3.11.
      const bool is_full = release_of(version).size() > 2 || op == ">" || op == "<=";
      tests.push_back(fmt::format("{} {} '{}'", is_full ? "python_full_version" : "python_version",
                                  op, version));
    }
    alternatives.push_back(join(tests, " and "));
  }
  return join(alternatives, " or ");
}

std::optional<Source> source_of_poetry(const TomlReader& file, TomlView entry) {
  const std::string folder = file.text_in(entry["subdirectory"]);
  if (entry["git"]) {
    return git_source(
        file.text_in(entry["git"]),
        file.text_in(entry["rev"]) + file.text_in(entry["tag"]) + file.text_in(entry["branch"]),
        folder);
  }
  if (entry["url"]) {
    return archive_source(file.text_in(entry["url"]), "", folder);
  }
  const std::string path = file.text_in(entry["path"]) + file.text_in(entry["file"]);
  return path.empty() ? std::nullopt : std::optional(local_source(path, file.folder()));
}

PoetryDependency read_poetry_dependency(const TomlReader& file, const std::string& name,
                                        TomlView entry) {
  Requirement requirement = {normalize_name(name)};
  if (!entry.is_table()) {
    requirement.specifiers = from_poetry_range(file.text_in(entry));
    return {requirement};
  }
  for (const TomlView extra : file.items_in(entry["extras"])) {
    requirement.extras.push_back(normalize_name(file.text_in(extra)));
  }
  requirement.source = file.at(*entry.node(), [&] { return source_of_poetry(file, entry); });
  requirement.specifiers =
      requirement.source ? "" : from_poetry_range(file.text_in(entry["version"]));
  requirement.marker =
      both_markers(file.text_in(entry["markers"]),
                   marker_of_python(from_poetry_range(file.text_in(entry["python"]))));
  Strings platforms = split_words(file.text_in(entry["platform"]), " |");
  std::erase(platforms, "*");
  for (std::string& platform : platforms) {
    platform = platform.starts_with("!=") ? fmt::format("sys_platform != '{}'", platform.substr(2))
                                          : fmt::format("sys_platform == '{}'", platform);
  }
  requirement.marker = both_markers(requirement.marker, join(platforms, " or "));
  return {requirement, entry["optional"] && file.flag(*entry["optional"].node()),
          file.text_in(entry["source"]), entry["allow-prereleases"].value_or(false)};
}

}  // namespace

std::string from_poetry_range(std::string_view text) {
  Strings alternatives;
  for (const std::string& range : split_words(text, "|")) {
    Strings specifiers;
    std::string term;
    // A space parts two terms, or an operator from its version.
    for (const std::string& word : split_words(range, " ,")) {
      term += word;
      if (word.find_first_not_of("^~=<>!") != std::string::npos) {
        specifiers.push_back(from_poetry_term(std::exchange(term, "")));
      }
    }
    std::erase(specifiers, "");
    if (specifiers.empty()) {
      return "";
    }
    alternatives.push_back(join(specifiers, ","));
  }
  return join(alternatives, "||");
}

std::vector<PoetryDependency> read_poetry_dependencies(const TomlReader& file, TomlView table) {
  std::vector<PoetryDependency> dependencies;
  for (const auto& [name, node] : file.entries_in(table)) {
    for (const TomlView entry : node.is_array() ? file.items_in(node) : std::vector{node}) {
      if (lowercase(name) != "python") {
        dependencies.push_back(read_poetry_dependency(file, name, entry));
      }
    }
  }
  return dependencies;
}

}  // namespace stackpin
