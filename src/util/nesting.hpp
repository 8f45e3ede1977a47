#pragma once

#include <cstddef>
#include <string_view>
#include "util/file.hpp"

// Trees are built, copied and freed by recursion, so depth is checked before a parser sees a text.

namespace stackpin {

/// Throws an Error if `depth` is past the limit. `what` starts its message: "its brackets".
void require_shallow(std::size_t depth, std::string_view what);

void require_shallow_json(std::string_view text);

/// Each part of a dotted key is a table too.
void require_shallow_toml(std::string_view text);

/// The text of a user's TOML file, checked as above.
std::string read_shallow_toml(const fs::path& path);

}  // namespace stackpin
