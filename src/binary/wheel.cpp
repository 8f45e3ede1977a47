#include "binary/wheel.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "binary/bytes.hpp"
#include "python/requirement.hpp"
#include "util/characters.hpp"
#include "util/ini.hpp"

namespace stackpin {
namespace {

constexpr std::string_view dist_info_suffix = ".dist-info";

bool is_dotted_identifier(const std::string& text) {
  return std::ranges::all_of(split(text, '.'), [](const std::string& part) {
    return !part.empty() && !is_digit(part[0]) && std::ranges::all_of(part, [](char c) {
      return is_alphanumeric(c) || c == '_' || static_cast<unsigned char>(c) >= 0x80;
    });
  });
}

/// Reads `module:function [extras]`. The parts go into Python source, so they must be names.
EntryPoint parse_entry_point(const std::string& name, const std::string& value) {
  const Strings parts = split(value.substr(0, value.find('[')), ':');
  EntryPoint entry = {safe_relative_path(name), std::string(trim(parts[0])),
                      parts.size() == 2 ? std::string(trim(parts[1])) : ""};
  if (entry.name.empty() || !is_dotted_identifier(entry.module) ||
      !is_dotted_identifier(entry.function)) {
    throw malformed(fmt::format("the script '{}' is '{}', not module:function", name, value));
  }
  return entry;
}

Scheme scheme_named(const std::string& folder) {
  static const std::map<std::string, Scheme> schemes = {{"purelib", Scheme::library},
                                                        {"platlib", Scheme::library},
                                                        {"scripts", Scheme::scripts},
                                                        {"headers", Scheme::headers},
                                                        {"data", Scheme::data}};
  const auto found = schemes.find(folder);
  if (found == schemes.end()) {
    throw malformed(fmt::format("its .data folder holds '{}', which wheels do not have", folder));
  }
  return found->second;
}

}  // namespace

std::string safe_relative_path(std::string_view path) {
  // Backslashes too, for whoever unpacks the result on Windows.
  const Strings any_slash = split_words(path, "/\\");
  if (path.starts_with('/') || std::ranges::find(any_slash, "..") != any_slash.end()) {
    throw Error(Exit::bad_input,
                fmt::format("the path '{}' leads outside the folder that it is installed in", path),
                "do not use this wheel: it is broken or malicious; pin another version");
  }
  if (path.find('\0') != std::string_view::npos || !is_utf8(path)) {
    throw malformed("one of its paths is not UTF-8 text");
  }
  Strings parts = split_words(path, "/");
  std::erase(parts, ".");
  return join(parts, "/");
}

Wheel::Wheel(const fs::path& path, std::string name) : m_name(std::move(name)), m_zip(path) {
  find_dist_info();
  check_format_version();
  static_cast<void>(require_metadata("METADATA"));
  list_files();
}

void Wheel::find_dist_info() {
  std::set<std::string> found;
  for (const ZipMember& member : m_zip.members()) {
    const std::string top = member.name.substr(0, member.name.find('/'));
    if (top.ends_with(dist_info_suffix)) {
      found.insert(top);
    }
  }
  if (found.size() != 1) {
    throw malformed(fmt::format("it has {} .dist-info folders, and a wheel has one", found.size()));
  }
  m_dist_info = *found.begin();
  if (!normalize_name(m_dist_info).starts_with(m_name + "-")) {
    throw malformed(fmt::format("it holds {}, not the package {}", m_dist_info, m_name));
  }
}

const ZipMember* Wheel::find_metadata(const std::string& file) const {
  const auto found = std::ranges::find(m_zip.members(), m_dist_info + "/" + file, &ZipMember::name);
  return found != m_zip.members().end() ? &*found : nullptr;
}

const ZipMember& Wheel::require_metadata(const std::string& file) const {
  const ZipMember* member = find_metadata(file);
  if (member == nullptr) {
    throw malformed(fmt::format("it has no {}/{}", m_dist_info, file));
  }
  return *member;
}

void Wheel::check_format_version() const {
  constexpr std::string_view field = "wheel-version:";
  for (const std::string& line : split_lines(m_zip.read(require_metadata("WHEEL")))) {
    if (lowercase(line).starts_with(field)) {
      const std::string_view version = trim(std::string_view(line).substr(field.size()));
      if (!version.starts_with("1.") && !version.starts_with("0.")) {
        throw Error(Exit::bad_input,
                    fmt::format("it is in version {} of the wheel format", version),
                    "upgrade stackpin, or pin an older version of the package");
      }
      return;
    }
  }
  throw malformed("its WHEEL file has no Wheel-Version");
}

void Wheel::list_files() {
  const std::string stem = m_dist_info.substr(0, m_dist_info.size() - dist_info_suffix.size());
  const std::string data_folder = normalize_name(stem + ".data");
  std::map<std::string, const ZipMember*> seen;
  for (const ZipMember& member : m_zip.members()) {
    WheelFile file = {&member, Scheme::library, safe_relative_path(member.name)};
    const auto [earlier, is_new] = seen.emplace(file.path, &member);
    if (!is_new) {
      if (earlier->second->crc32 != member.crc32 || earlier->second->size != member.size) {
        throw malformed(fmt::format("it holds two different files named {}", file.path));
      }
      continue;
    }
    const Strings parts = split(file.path, '/');
    if (parts[0].ends_with(".data") && normalize_name(parts[0]) == data_folder) {
      if (parts.size() < 3 && file.is_folder()) {
        continue;
      }
      file.scheme = scheme_named(parts.size() < 3 ? file.path : parts[1]);
      file.path = join({parts.begin() + 2, parts.end()}, "/");
    }
    if (!file.path.empty()) {
      m_files.push_back(std::move(file));
    }
  }
}

std::vector<EntryPoint> Wheel::entry_points() const {
  const ZipMember* member = find_metadata("entry_points.txt");
  if (member == nullptr) {
    return {};
  }
  const std::string text = m_zip.read(*member);
  IniFile sections;
  try {
    sections = parse_ini(text, "=");
  } catch (const Error& error) {
    throw malformed(member->name + ": " + error.what());
  }
  std::vector<EntryPoint> entries;
  for (const char* section : {"console_scripts", "gui_scripts"}) {
    for (const auto& [name, value] : sections[section]) {
      entries.push_back(parse_entry_point(name, value));
    }
  }
  return entries;
}

Record Wheel::record() const {
  return parse_record(m_zip.read(require_metadata("RECORD")));
}

}  // namespace stackpin
