#pragma once

#include <string>
#include <string_view>

namespace stackpin {

bool is_utf8(std::string_view text);

/// Decodes a file as editors and shells save it: UTF-8 or UTF-16, with or without a byte-order
/// mark, and with any line ending. Gives UTF-8 with LF. Throws for anything else.
std::string decode_text(std::string_view bytes);

/// Takes one UTF-8 character from `text`, which is not empty. A stray byte gives U+FFFD.
char32_t take_character(std::string_view& text);

/// `text` as a quoted YAML string in ASCII. JSON's will not do: YAML has no surrogate pairs, and
/// refuses or folds some characters that JSON leaves as they are.
std::string yaml_string(std::string_view text);

}  // namespace stackpin
