#include "audit/rules.hpp"

#include <fnmatch.h>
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

Rules load() {
  const toml::table data = toml::parse(embedded_file("src/audit/data/rules.toml"));
  Rules loaded = {.driver_libraries = each(data["libraries"]["driver"], text),
                  .runtime_libraries = each(data["libraries"]["runtime"], text),
                  .optional_libraries = each(data["libraries"]["optional"], text),
                  .optional_files = each(data["libraries"]["optional_files"], text),
                  .driver_symbols = each(data["libraries"]["driver_symbols"], text),
                  .torch_symbols = each(data["libraries"]["torch_symbols"], text),
                  .essential_libraries = each(data["libraries"]["essential"], text),
                  .optional_packages = each(data["packages"]["optional"], text),
                  .interchangeable_packages = each(data["packages"]["interchangeable"], text),
                  .frameworks = each(data["framework"],
                                     [](Node node) {
                                       return Rules::Framework{each(node["packages"], text),
                                                               each(node["gpu_code_in"], text),
                                                               text(node["hint"])};
                                     }),
                  .opens = each(data["opens"],
                                [](Node node) {
                                  return Rules::Opens{text(node["path"]),
                                                      each(node["libraries"], text)};
                                }),
                  .pairs = each(data["pair"], read_pair)};
  for (const auto& [pattern, package] : *data["carriers"].as_table()) {
    loaded.carriers.emplace(pattern.str(), package.value_or(""));
  }
  for (const auto& [glibc, glibcxx] : *data["glibcxx"].as_table()) {
    loaded.glibcxx_by_glibc[Version::parse(glibc.str()).value_or(Version())] =
        Version::parse(glibcxx.value_or("")).value_or(Version());
  }
  return loaded;
}

}  // namespace

std::optional<std::string> Rules::carrier_of(const std::string& library) const {
  for (const auto& [pattern, package] : carriers) {
    if (matches(pattern, library)) {
      return package;
    }
  }
  return std::nullopt;
}

bool Rules::is_essential(const std::string& path) const {
  return matches_any(essential_libraries, "/" + path);
}

Version Rules::glibcxx_with(const Version& glibc) const {
  const auto newer = glibcxx_by_glibc.upper_bound(glibc);
  return (newer == glibcxx_by_glibc.begin() ? newer : std::prev(newer))->second;
}

const Rules& rules() {
  static const Rules loaded = load();
  return loaded;
}

bool matches(const std::string& pattern, const std::string& text) {
  return fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

bool matches_any(const Strings& patterns, const std::string& text) {
  return std::ranges::any_of(patterns,
                             [&](const std::string& pattern) { return matches(pattern, text); });
}

}  // namespace stackpin
