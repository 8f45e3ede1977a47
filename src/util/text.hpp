#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace stackpin {

using Strings = std::vector<std::string>;

inline constexpr std::string_view whitespace = " \t\r\n\f\v";

std::string_view trim(std::string_view text);
std::string lowercase(std::string_view text);
std::string uppercase(std::string_view text);
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);
bool contains(std::string_view text, std::string_view part);

/// Whether a file's name ends in `extension`, such as ".toml", in upper or lower case.
bool has_extension(std::string_view name, std::string_view extension);

/// Splits at each separator, and keeps empty pieces.
Strings split(std::string_view text, char separator);

/// Splits at any of `separators`, and drops empty pieces.
Strings split_words(std::string_view text, std::string_view separators = whitespace);

/// Splits at LF, CRLF or CR.
Strings split_lines(std::string_view text);

std::string join(const Strings& parts, std::string_view separator);

/// The first `most` parts with commas between them, and how many more there are.
std::string join_some(const Strings& parts, std::size_t most);

/// The last `count` lines that are not blank, for quoting a program's output.
std::string last_lines(std::string_view text, std::size_t count);

bool is_digit(char c);
bool is_alphanumeric(char c);

/// Whether `text` is not empty, and holds only ASCII letters, digits and `punctuation`.
bool is_word(std::string_view text, std::string_view punctuation);

/// Whether a setting's value means yes, as pip and uv read one.
bool is_true(std::string_view text);

/// A whole string of decimal digits.
std::optional<std::uint64_t> parse_unsigned(std::string_view text);

/// `text` with its control characters, other than newline and tab, written as `\xNN`.
std::string printable(std::string_view text);

/// Undoes URL percent-encoding.
std::string percent_decode(std::string_view text);

/// `text` with the `user:password@` of every URL in it removed.
std::string without_credentials(std::string_view text);

/// "1.5 GB".
std::string human_size(std::uint64_t bytes);

/// "1 wheel", "2 wheels".
std::string count_of(std::size_t count, std::string_view noun);

}  // namespace stackpin
