#include "util/environment.hpp"

#include <pwd.h>
#include <unistd.h>

#include <cstdlib>

#include "util/text.hpp"

namespace stackpin {

std::optional<std::string> get_env(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  if (value == nullptr || *value == '\0') {
    return std::nullopt;
  }
  return value;
}

std::optional<std::string> first_env(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (auto value = get_env(name)) {
      return value;
    }
  }
  return std::nullopt;
}

std::filesystem::path home_folder() {
  if (const auto home = get_env("HOME")) {
    return *home;
  }
  const passwd* user = getpwuid(getuid());
  return user != nullptr ? user->pw_dir : "/";
}

std::string expand_home(std::string_view path) {
  return path.starts_with("~/") ? (home_folder() / path.substr(2)).string() : std::string(path);
}

std::filesystem::path xdg_folder(const std::string& variable, const std::string& fallback) {
  const std::filesystem::path named = get_env(variable).value_or("");
  return named.is_absolute() ? named : home_folder() / fallback;
}

std::optional<std::filesystem::path> find_program(const std::string& name) {
  for (const std::string& folder : split_words(get_env("PATH").value_or("/usr/bin:/bin"), ":")) {
    auto candidate = std::filesystem::path(folder) / name;
    if (access(candidate.c_str(), X_OK) == 0 && !std::filesystem::is_directory(candidate)) {
      return candidate;
    }
  }
  return std::nullopt;
}

std::filesystem::path executable_folder() {
  std::error_code unknown;
  return std::filesystem::read_symlink("/proc/self/exe", unknown).parent_path();
}

bool uses_shipped_facts() {
  return get_env("STACKPIN_SHIPPED_FACTS") != "0";
}

}  // namespace stackpin
