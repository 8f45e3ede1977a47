#include "util/characters.hpp"

#include <endian.h>
#include <fmt/core.h>
#include <utf8.h>

#include <cstdint>
#include <cstring>
#include <iterator>

#include <algorithm>

#include "util/error.hpp"
#include "util/text.hpp"

namespace stackpin {
namespace {

/// PowerShell saves UTF-16, which starts with its mark or with an ASCII character's zero byte.
std::string to_utf8(std::string_view bytes) {
  const bool is_big_endian = bytes.starts_with("\xfe\xff") || bytes.starts_with('\0');
  const bool is_little_endian =
      bytes.starts_with("\xff\xfe") || (bytes.size() > 1 && bytes[1] == '\0');
  if (bytes.size() % 2 != 0 || (!is_big_endian && !is_little_endian)) {
    return std::string(bytes);
  }
  std::u16string units(bytes.size() / 2, u'\0');
  std::memcpy(units.data(), bytes.data(), bytes.size());
  for (char16_t& unit : units) {
    unit = is_big_endian ? be16toh(unit) : le16toh(unit);
  }
  std::string text;
  try {
    utf8::utf16to8(units.begin(), units.end(), std::back_inserter(text));
  } catch (const utf8::exception&) {
    text += '\xff';  // Not UTF-8, so that the caller names this line.
  }
  return text;
}

}  // namespace

bool is_utf8(std::string_view text) {
  return utf8::is_valid(text.begin(), text.end());
}

std::string decode_text(std::string_view bytes) {
  std::string text = to_utf8(bytes);
  std::string_view rest = text;
  while (rest.starts_with("\xef\xbb\xbf")) {
    rest.remove_prefix(3);
  }
  text = replace_all(rest, "\r\n", "\n");
  std::ranges::replace(text, '\r', '\n');
  const auto bad =
      std::min(utf8::find_invalid(text.begin(), text.end()), std::ranges::find(text, '\0'));
  if (bad != text.end()) {
    throw Error(Exit::bad_input,
                fmt::format("line {} is not UTF-8 text", std::count(text.begin(), bad, '\n') + 1),
                "save the file as UTF-8");
  }
  if (!text.empty() && !text.ends_with('\n')) {
    text += '\n';
  }
  return text;
}

char32_t take_character(std::string_view& text) {
  const char* next = text.data();
  try {
    const char32_t character = utf8::next(next, text.data() + text.size());
    text.remove_prefix(static_cast<std::size_t>(next - text.data()));
    return character;
  } catch (const utf8::exception&) {
    text.remove_prefix(1);
    return U'\ufffd';
  }
}

std::string yaml_string(std::string_view text) {
  std::string quoted = "\"";
  while (!text.empty()) {
    const std::uint32_t code = take_character(text);
    if (code < ' ' || code > '~') {
      quoted += code > 0xffff ? fmt::format("\\U{:08x}", code) : fmt::format("\\u{:04x}", code);
    } else {
      quoted += code == '"' || code == '\\' ? "\\" : "";
      quoted += static_cast<char>(code);
    }
  }
  return quoted + "\"";
}

}  // namespace stackpin
