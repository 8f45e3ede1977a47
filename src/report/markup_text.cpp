#include "report/markup_text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "util/characters.hpp"
#include "util/text.hpp"

namespace stackpin {
namespace {

// In UTF-8, which sorts as the characters do.
// NOLINTBEGIN(misc-misleading-bidirectional)
constexpr std::array<std::pair<std::string_view, std::string_view>, 4> refused = {{
    {"\xc2\x80", "\xc2\x9f"},          // Control characters.
    {"\xe2\x80\xaa", "\xe2\x80\xae"},  // Overrides of the direction of writing.
    {"\xe2\x81\xa6", "\xe2\x81\xa9"},  // Its isolates.
    {"\xef\xbf\xbe", "\xef\xbf\xbf"},  // Not characters in XML.
}};
// NOLINTEND(misc-misleading-bidirectional)

/// The length of the character that `text` starts with, or 0 if it must be spelled out.
std::size_t allowed_length(std::string_view text) {
  const auto first = static_cast<unsigned char>(text.front());
  if (first < 0x80) {
    return first >= ' ' && first != 0x7f ? 1 : 0;
  }
  const auto length = static_cast<std::size_t>(std::countl_one(first));
  const std::string_view character = text.substr(0, length);
  const bool is_refused = std::ranges::any_of(refused, [&](const auto& range) {
    return character >= range.first && character <= range.second;
  });
  return is_utf8(character) && !is_refused ? length : 0;
}

}  // namespace

std::string escape_markup(std::string_view text) {
  constexpr std::string_view special = "&<>\"\t\n\r";
  constexpr std::array entities = {"&amp;", "&lt;", "&gt;", "&quot;", "&#9;", "&#10;", "&#13;"};
  std::string markup;
  while (!text.empty()) {
    const std::size_t length = allowed_length(text);
    if (const std::size_t i = special.find(text.front()); i != std::string_view::npos) {
      markup += entities.at(i);
    } else if (length == 0) {
      markup += fmt::format("\\x{:02x}", static_cast<unsigned char>(text.front()));
    } else {
      markup += text.substr(0, length);
    }
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return markup;
}

}  // namespace stackpin
