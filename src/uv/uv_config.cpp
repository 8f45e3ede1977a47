#include "uv/uv_config.hpp"

#include <fmt/core.h>
#include <toml++/toml.h>

#include <algorithm>
#include <sstream>

#include "python/uv_workspace.hpp"
#include "util/environment.hpp"
#include "util/error.hpp"
#include "util/file.hpp"
#include "util/nesting.hpp"

namespace stackpin {
namespace {

/// Paths in a settings file are relative to it, and ours is elsewhere.
void anchor_paths(toml::node& node, const fs::path& folder) {
  if (auto* text = node.as_string(); text != nullptr && !contains(text->get(), "://")) {
    text->get() = fs::absolute(folder / text->get());
  } else if (toml::array* items = node.as_array()) {
    for (toml::node& item : *items) {
      anchor_paths(item, folder);
    }
  } else if (node.is_table() && node.as_table()->contains("url")) {
    anchor_paths(*node.as_table()->get("url"), folder);
  }
}

toml::table index_settings_of(toml::table settings, const fs::path& folder) {
  toml::table kept;
  for (const char* key : {"index", "index-url", "extra-index-url", "find-links"}) {
    if (toml::node* node = settings.get(key)) {
      anchor_paths(*node, folder);
      kept.insert(key, *node);
    }
  }
  for (const char* key : {"no-index", "index-strategy", "keyring-provider", "allow-insecure-host",
                          "native-tls", "system-certs", "http-proxy", "https-proxy", "no-proxy",
                          "offline", "cache-dir", "no-cache"}) {
    if (const toml::node* node = settings.get(key)) {
      kept.insert(key, *node);
    }
  }
  if (const toml::table* for_pip = settings["pip"].as_table()) {
    kept.insert("pip", index_settings_of(*for_pip, folder));
  }
  return kept;
}

/// From a uv.toml or a pyproject.toml.
std::optional<toml::table> settings_in(const fs::path& path) {
  if (std::error_code unreadable; !fs::is_regular_file(path, unreadable)) {
    return std::nullopt;
  }
  const bool is_project = path.filename() == "pyproject.toml";
  try {
    const toml::table file = toml::parse(read_shallow_toml(path));
    const toml::table* settings = is_project ? file["tool"]["uv"].as_table() : &file;
    return settings != nullptr ? std::optional(index_settings_of(*settings, path.parent_path()))
                               : std::nullopt;
  } catch (const toml::parse_error& error) {
    if (is_project) {
      return std::nullopt;  // uv passes over it too.
    }
    throw Error(
        Exit::bad_input,
        fmt::format("{}:{}: {}", path.string(), error.source().begin.line, error.description()),
        "mend this settings file of uv");
  }
}

/// As uv merges its files: lists are joined, and otherwise what `merged` has wins.
void merge_into(toml::table& merged, const toml::table& more) {
  for (const auto& [key, node] : more) {
    toml::node* known = merged.get(key);
    if (known == nullptr) {
      merged.insert(key, node);
    } else if (known->is_table() && node.is_table()) {
      merge_into(*known->as_table(), *node.as_table());
    } else if (known->is_array() && node.is_array()) {
      known->as_array()->insert(known->as_array()->end(), node.as_array()->begin(),
                                node.as_array()->end());
    }
  }
}

std::vector<fs::path> project_files() {
  std::vector<fs::path> files;
  const fs::path start = fs::current_path() / get_env("UV_WORKING_DIR").value_or(".") /
                         get_env("UV_PROJECT").value_or(".");
  for (fs::path folder = uv_workspace_root(fs::weakly_canonical(start));;
       folder = folder.parent_path()) {
    files.insert(files.end(), {folder / "uv.toml", folder / "pyproject.toml"});
    if (folder == folder.parent_path()) {
      return files;
    }
  }
}

std::vector<fs::path> system_files() {
  if (is_true(get_env("UV_NO_SYSTEM_CONFIG").value_or(""))) {
    return {};
  }
  std::vector<fs::path> files;
  for (const std::string& folder :
       split_words(get_env("XDG_CONFIG_DIRS").value_or("/etc/xdg"), ":")) {
    files.push_back(fs::path(folder) / "uv/uv.toml");
  }
  files.emplace_back("/etc/uv/uv.toml");
  return files;
}

/// In uv's order: an earlier file wins. Of each level's places, the first with settings counts.
toml::table merged_files() {
  std::vector<std::vector<fs::path>> levels;
  if (const auto chosen = get_env("UV_CONFIG_FILE")) {
    // Passing over it would quietly resolve against another index.
    if (std::error_code unreadable; !fs::exists(*chosen, unreadable)) {
      throw Error(Exit::bad_input, fmt::format("uv's settings file {} does not exist", *chosen),
                  "mend or unset UV_CONFIG_FILE");
    }
    levels = {{*chosen}};
  } else if (!is_true(get_env("UV_NO_CONFIG").value_or(""))) {
    levels = {
        project_files(), {xdg_folder("XDG_CONFIG_HOME", ".config") / "uv/uv.toml"}, system_files()};
  }
  toml::table merged;
  for (const auto& level : levels) {
    for (const fs::path& path : level) {
      if (auto table = settings_in(path)) {
        merge_into(merged, *table);
        break;
      }
    }
  }
  return merged;
}

Strings strings_of(toml::node_view<const toml::node> node) {
  Strings values;
  if (const toml::array* array = node.as_array()) {
    for (const toml::node& item : *array) {
      values.emplace_back(item.value_or(""));
    }
  } else if (node.is_string()) {
    values.emplace_back(node.value_or(""));
  }
  return values;
}

void add_sources(UvConfig& config, const Strings& locations, bool& has_this_kind) {
  for (const std::string& location : locations) {
    // NAME=URL names an index.
    const std::string name = location.substr(0, location.find('='));
    const bool is_named = name != location && is_word(name, "-_.");
    config.sources.push_back(is_named ? UvConfig::Source{name, location.substr(name.size() + 1)}
                                      : UvConfig::Source{"", location});
    has_this_kind = true;
  }
}

void add_table(UvConfig& config, const toml::table& table) {
  if (const toml::array* indexes = table["index"].as_array()) {
    for (const toml::node& node : *indexes) {
      const toml::node_view<const toml::node> index(node);
      config.sources.push_back({index["name"].value_or(""), index["url"].value_or("")});
      if (!index["explicit"].value_or(false)) {
        (index["default"].value_or(false) ? config.has_default_index : config.has_extra_indexes) =
            true;
      }
    }
  }
  add_sources(config, strings_of(table["index-url"]), config.has_default_index);
  add_sources(config, strings_of(table["extra-index-url"]), config.has_extra_indexes);
  add_sources(config, strings_of(table["find-links"]), config.has_find_links);
  config.has_index_strategy |= table.contains("index-strategy");
  std::ranges::copy(strings_of(table["allow-insecure-host"]),
                    std::back_inserter(config.insecure_hosts));
  std::ranges::copy(strings_of(table["no-proxy"]), std::back_inserter(config.no_proxy));
  for (const std::string scheme : {"http", "https"}) {
    if (const auto proxy = table[scheme + "-proxy"].value<std::string>()) {
      config.proxies.emplace(scheme, *proxy);
    }
  }
  if (const toml::table* for_pip = table["pip"].as_table()) {
    add_table(config, *for_pip);
  }
}

}  // namespace

UvConfig read_uv_config() {
  UvConfig config;
  const auto words = [](const char* variable, std::string_view separators = whitespace) {
    return split_words(get_env(variable).value_or(""), separators);
  };
  add_sources(config, words("UV_DEFAULT_INDEX"), config.has_default_index);
  add_sources(config, words("UV_INDEX_URL"), config.has_default_index);
  add_sources(config, words("UV_INDEX"), config.has_extra_indexes);
  add_sources(config, words("UV_EXTRA_INDEX_URL"), config.has_extra_indexes);
  add_sources(config, words("UV_FIND_LINKS", ","), config.has_find_links);
  config.has_index_strategy = get_env("UV_INDEX_STRATEGY").has_value();
  config.insecure_hosts = words("UV_INSECURE_HOST");
  const toml::table merged = merged_files();
  add_table(config, merged);
  const auto offline = get_env("UV_OFFLINE");
  config.is_offline = offline ? is_true(*offline) : merged["offline"].value_or(false);
  std::ostringstream text;
  text << merged;
  config.settings_file = text.str();
  return config;
}

}  // namespace stackpin
