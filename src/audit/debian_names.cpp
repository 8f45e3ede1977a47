#include "audit/debian_names.hpp"

#include <toml++/toml.h>

#include <algorithm>

#include "util/embedded.hpp"
#include "util/glob.hpp"

namespace stackpin {
namespace {

constexpr std::string_view time64_suffix = "t64";

const toml::table& debian_table() {
  static const toml::table table = toml::parse(embedded_file("src/audit/data/debian.toml"));
  return table;
}

bool list_matches(const toml::node& patterns, const std::string& name) {
  return std::ranges::any_of(*patterns.as_array(), [&](const toml::node& pattern) {
    return matches_any({pattern.value_or(std::string())}, name);
  });
}

}  // namespace

std::string debian_package_with(const std::string& soname) {
  for (const auto& [package, sonames] : *debian_table().at("irregular").as_table()) {
    if (list_matches(sonames, soname)) {
      return std::string(package.str());
    }
  }
  const std::size_t mark = soname.find(".so");
  if (!soname.starts_with("lib") || mark == std::string::npos || !is_word(soname, "._+-")) {
    return "";
  }
  std::string name = soname.substr(0, mark);
  std::string version = soname.substr(std::min(mark + 4, soname.size()));
  // The other form is libdb-5.3.so.
  if (const std::size_t dash = name.rfind('-'); version.empty() && dash != std::string::npos) {
    version = name.substr(dash + 1);
    name.resize(dash);
  }
  if (version.empty() || !is_digit(version.front()) || !is_alphanumeric(version.back())) {
    return "";
  }
  return replace_all(lowercase(name + (is_digit(name.back()) ? "-" : "") + version), "_", "-");
}

std::string debian_soname_of(const std::string& library) {
  for (const toml::node& entry : *debian_table().at("regular").as_array()) {
    const std::string package = entry.value_or("");
    const std::string soname =
        "lib" + library + ".so." + package.substr(package.find_last_not_of("0123456789") + 1);
    if (debian_package_with(soname) == package) {
      return soname;
    }
  }
  return "";
}

bool is_known_to_debian(const std::string& package) {
  return list_matches(debian_table().at("regular"), package) ||
         debian_table().at("irregular").as_table()->contains(package);
}

Strings debian_spellings(const std::string& package) {
  if (!package.starts_with("lib") || package.ends_with("-dev") ||
      list_matches(debian_table().at("distinct_from_t64"), package)) {
    return {package};
  }
  // libcurl3-gnutls has it in the middle.
  const std::size_t end = package.ends_with("-gnutls") ? package.rfind('-') : package.size();
  return {package, std::string(package).insert(end, time64_suffix)};
}

std::string portable_debian_name(const std::string& package) {
  const std::string plain = replace_all(package, time64_suffix, "");
  return debian_spellings(plain).back() == package ? plain : package;
}

}  // namespace stackpin
