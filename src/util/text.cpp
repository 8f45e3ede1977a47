#include "util/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>

namespace stackpin {
namespace {

std::string shift_letters(std::string_view text, char from, char to) {
  std::string out(text);
  for (char& c : out) {
    if (c >= from && c < from + 26) {
      c = static_cast<char>(c - from + to);
    }
  }
  return out;
}

}  // namespace

std::string_view trim(std::string_view text) {
  const auto first = text.find_first_not_of(whitespace);
  if (first == std::string_view::npos) {
    return {};
  }
  return text.substr(first, text.find_last_not_of(whitespace) - first + 1);
}

std::string lowercase(std::string_view text) {
  return shift_letters(text, 'A', 'a');
}

std::string uppercase(std::string_view text) {
  return shift_letters(text, 'a', 'A');
}

std::string replace_all(std::string_view text, std::string_view from, std::string_view to) {
  std::string out;
  for (auto at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
    out.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return out.append(text);
}

bool has_extension(std::string_view name, std::string_view extension) {
  return lowercase(name).ends_with(extension);
}

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

Strings split(std::string_view text, char separator) {
  Strings parts;
  for (auto at = text.find(separator); at != std::string_view::npos; at = text.find(separator)) {
    parts.emplace_back(text.substr(0, at));
    text.remove_prefix(at + 1);
  }
  parts.emplace_back(text);
  return parts;
}

Strings split_words(std::string_view text, std::string_view separators) {
  Strings words;
  auto start = text.find_first_not_of(separators);
  while (start != std::string_view::npos) {
    const auto end = text.find_first_of(separators, start);
    words.emplace_back(text.substr(start, end - start));
    start = text.find_first_not_of(separators, end);
  }
  return words;
}

Strings split_lines(std::string_view text) {
  Strings lines = split(replace_all(replace_all(text, "\r\n", "\n"), "\r", "\n"), '\n');
  if (lines.back().empty()) {
    lines.pop_back();
  }
  return lines;
}

std::string join(const Strings& parts, std::string_view separator) {
  std::string out;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    out.append(i == 0 ? "" : separator).append(parts[i]);
  }
  return out;
}

std::string join_some(const Strings& parts, std::size_t most) {
  if (parts.size() <= most) {
    return join(parts, ", ");
  }
  const Strings first(parts.begin(), parts.begin() + static_cast<std::ptrdiff_t>(most));
  return fmt::format("{} and {} more", join(first, ", "), parts.size() - most);
}

std::string last_lines(std::string_view text, std::size_t count) {
  Strings lines = split_lines(text);
  std::erase_if(lines, [](const std::string& line) { return trim(line).empty(); });
  const auto kept = static_cast<std::ptrdiff_t>(std::min(count, lines.size()));
  return join({lines.end() - kept, lines.end()}, "\n");
}

bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

bool is_alphanumeric(char c) {
  return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

bool is_word(std::string_view text, std::string_view punctuation) {
  return !text.empty() && std::ranges::all_of(text, [&](char c) {
    return is_alphanumeric(c) || punctuation.find(c) != std::string_view::npos;
  });
}

bool is_true(std::string_view text) {
  constexpr std::array<std::string_view, 6> spellings = {"1", "y", "yes", "t", "true", "on"};
  return std::ranges::find(spellings, lowercase(text)) != spellings.end();
}

std::optional<std::uint64_t> parse_unsigned(std::string_view text) {
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end()) {
    return std::nullopt;
  }
  return value;
}

std::string printable(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const auto byte = static_cast<unsigned char>(text[0]);
    // Terminals obey U+0080 to U+009F too: U+009B starts what ESC [ does.
    const bool is_wide_control = text.substr(0, 2) >= "\xc2\x80" && text.substr(0, 2) < "\xc2\xa0";
    if (is_wide_control) {
      out += fmt::format("\\u{:04x}", static_cast<unsigned char>(text[1]));
    } else if ((byte < 0x20 && byte != '\n' && byte != '\t') || byte == 0x7f) {
      out += fmt::format("\\x{:02x}", byte);
    } else {
      out += text[0];
    }
    text.remove_prefix(is_wide_control ? 2 : 1);
  }
  return out;
}

std::string percent_decode(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    unsigned char byte = 0;
    const bool escape =
        text.size() >= 3 && text[0] == '%' &&
        std::from_chars(text.begin() + 1, text.begin() + 3, byte, 16).ptr == text.begin() + 3;
    out += escape ? static_cast<char>(byte) : text[0];
    text.remove_prefix(escape ? 3 : 1);
  }
  return out;
}

std::string without_credentials(std::string_view text) {
  std::string out;
  for (auto at = text.find("://"); at != std::string_view::npos; at = text.find("://")) {
    out += text.substr(0, at + 3);
    text.remove_prefix(at + 3);
    const auto user_end = text.substr(0, text.find_first_of("/ \t\n")).rfind('@');
    if (user_end != std::string_view::npos) {
      text.remove_prefix(user_end + 1);
    }
  }
  return out.append(text);
}

std::string human_size(std::uint64_t bytes) {
  if (bytes < 1000) {
    return fmt::format("{} B", bytes);
  }
  auto value = static_cast<double>(bytes);
  for (const char* unit : {"kB", "MB", "GB"}) {
    value /= 1000;
    if (value < 999.95) {
      return fmt::format("{:.1f} {}", value, unit);
    }
  }
  return fmt::format("{:.1f} TB", value / 1000);
}

std::string count_of(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace stackpin
