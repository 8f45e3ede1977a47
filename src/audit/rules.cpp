#include "audit/rules.hpp"

#include <toml++/toml.h>

#include <algorithm>

#include "util/embedded.hpp"

namespace stackpin {
namespace {

using Node = toml::node_view<const toml::node>;

template <typename Read>
auto each(Node array, Read read) {
  std::vector<decltype(read(array))> items;
  for (std::size_t i = 0; array[i]; ++i) {
    items.push_back(read(array[i]));
  }
  return items;
}

std::string text(Node node) {
  return node.value_or("");
}

Rules::Pair read_pair(Node pair) {
  return {.package = text(pair["package"]),
          .versions = text(pair["versions"]),
          .with = pair["with"].value_or("*"),
          .gpus = each(pair["gpus"], [](Node major) { return major.value_or(std::uint64_t{0}); }),
          .other = text(pair["other"]),
          .must_be = text(pair["must_be"]),
          .needed = pair["needed"].value_or(false),
          .code = text(pair["code"]),
          .severity = text(pair["severity"]) == "warning" ? Severity::warning : Severity::error,
          .why = text(pair["why"]),
          .source = text(pair["source"])};
}

Rules::Compiling read_compiling(Node rule) {
  return {.packages = each(rule["packages"], text),
          .shown_by = text(rule["shown_by"]),
          .unless = each(rule["unless"], text),
          .feature = text(rule["feature"]),
          .programs = each(rule["programs"], text),
          .files = each(rule["files"], text),
          .hint = text(rule["hint"]),
          .compiler = text(rule["compiler"]),
          .optional_beside = each(rule["optional_beside"], text),
          .essential_to = each(rule["essential_to"], text),
          .also_on_cpu = rule["also_on_cpu"].value_or(false),
          .falls_back = rule["falls_back"].value_or(false)};
}

Rules::BuildChoice read_build_choice(Node rule) {
  return {text(rule["package"]), text(rule["files"]), text(rule["takes_nearest"])};
}

void add_framework(const Framework& framework, Rules& loaded) {
  std::ranges::copy(framework.essential_files, std::back_inserter(loaded.essential_files));
  std::ranges::copy(framework.optional_files, std::back_inserter(loaded.optional_files));
  std::ranges::copy(framework.opens, std::back_inserter(loaded.opens));
  for (const std::string& library : framework.libraries) {
    loaded.package_of_library.emplace(library, framework.name);
  }
}

Rules load() {
  const toml::table data = toml::parse(embedded_file("src/audit/data/rules.toml"));
  Rules loaded = {.driver_libraries = each(data["libraries"]["driver"], text),
                  .runtime_libraries = each(data["libraries"]["runtime"], text),
                  .optional_libraries = each(data["libraries"]["optional"], text),
                  .optional_files = each(data["libraries"]["optional_files"], text),
                  .driver_symbols = each(data["libraries"]["driver_symbols"], text),
                  .essential_files = each(data["libraries"]["essential_files"], text),
                  .optional_packages = each(data["packages"]["optional"], text),
                  .interchangeable_packages = each(data["packages"]["interchangeable"], text),
                  .opens = each(data["opens"],
                                [](Node node) {
                                  return OpenedLibraries{text(node["path"]),
                                                         each(node["libraries"], text)};
                                }),
                  .pairs = each(data["pair"], read_pair),
                  .needed_when_named = each(data["libraries"]["needed_when_named"], text),
                  .compiling = each(data["compiling"], read_compiling),
                  .build_choices = each(data["build_choice"], read_build_choice)};
  for (const auto& [module, requirement] : *data["package_of_module"].as_table()) {
    loaded.package_of_module.emplace(module.str(), requirement.value_or(""));
  }
  for (const auto& [pattern, package] : *data["package_of_library"].as_table()) {
    loaded.package_of_library.emplace(pattern.str(), package.value_or(""));
  }
  for (const auto& [glibc, glibcxx] : *data["glibcxx"].as_table()) {
    loaded.glibcxx_by_glibc[Version::parse(glibc.str()).value_or(Version())] =
        Version::parse(glibcxx.value_or("")).value_or(Version());
  }
  for (const Framework& framework : frameworks()) {
    add_framework(framework, loaded);
  }
  return loaded;
}

}  // namespace

std::optional<std::string> Rules::package_of(const std::string& library) const {
  for (const auto& [pattern, package] : package_of_library) {
    if (matches(pattern, library)) {
      return package;
    }
  }
  return std::nullopt;
}

bool Rules::is_essential(const std::string& path) const {
  return matches_any(essential_files, "/" + path);
}

Version Rules::glibcxx_with(const Version& glibc) const {
  const auto newer = glibcxx_by_glibc.upper_bound(glibc);
  return (newer == glibcxx_by_glibc.begin() ? newer : std::prev(newer))->second;
}

const Rules& rules() {
  static const Rules loaded = load();
  return loaded;
}

}  // namespace stackpin
