#include "uv/pip_config.hpp"

#include <vector>

#include "util/environment.hpp"
#include "util/error.hpp"
#include "util/file.hpp"
#include "util/ini.hpp"
#include "util/text.hpp"

namespace stackpin {
namespace {

/// In pip's order: a later file wins.
std::vector<fs::path> config_files() {
  const auto chosen = get_env("PIP_CONFIG_FILE");
  if (chosen == "/dev/null") {
    return {};
  }
  std::vector<fs::path> files;
  for (const std::string& folder :
       split_words(get_env("XDG_CONFIG_DIRS").value_or("/etc/xdg"), ":")) {
    files.push_back(fs::path(folder) / "pip/pip.conf");
  }
  files.emplace_back("/etc/pip.conf");
  if (!chosen || !fs::exists(*chosen)) {
    files.push_back(home_folder() / ".pip/pip.conf");
    files.push_back(xdg_folder("XDG_CONFIG_HOME", ".config") / "pip/pip.conf");
  }
  if (const auto environment = first_env({"VIRTUAL_ENV", "CONDA_PREFIX"})) {
    files.push_back(fs::path(*environment) / "pip.conf");
  }
  if (chosen) {
    files.emplace_back(*chosen);
  }
  return files;
}

IniFile read_ini(const fs::path& path) {
  const std::string text = read_user_text(path);
  try {
    return parse_ini(text, "=:");
  } catch (const Error& error) {
    throw error.at(path);
  }
}

/// One spelling for each option, two of which have an older name too.
std::string option_name(const std::string& key) {
  const std::string name = join(split_words(lowercase(key), "-_"), "-");
  if (name == "pypi-url") {
    return "index-url";
  }
  return name == "default-timeout" ? "timeout" : name;
}

/// An empty value undoes that of an earlier file, but not that of another section.
std::map<std::string, std::string> read_section(std::vector<IniFile>& files, const char* section) {
  std::map<std::string, std::string> settings;
  for (IniFile& file : files) {
    if (!file.contains(section)) {
      continue;
    }
    for (const char* part : {"DEFAULT", section}) {
      for (const auto& [key, value] : file[part]) {
        settings[option_name(key)] = value;
      }
    }
  }
  std::erase_if(settings, [](const auto& setting) { return setting.second.empty(); });
  return settings;
}

}  // namespace

std::map<std::string, std::string> read_pip_config() {
  std::vector<IniFile> files;
  for (const fs::path& path : config_files()) {
    if (std::error_code unreadable; fs::is_regular_file(path, unreadable)) {
      files.push_back(read_ini(path));
    }
  }
  std::map<std::string, std::string> settings = read_section(files, "install");
  settings.merge(read_section(files, "global"));
  for (const char* option :
       {"pypi-url", "index-url", "extra-index-url", "find-links", "no-index", "trusted-host",
        "cert", "client-cert", "proxy", "default-timeout", "timeout"}) {
    if (const auto value = get_env("PIP_" + uppercase(replace_all(option, "-", "_")))) {
      settings[option_name(option)] = *value;
    }
  }
  return settings;
}

}  // namespace stackpin
