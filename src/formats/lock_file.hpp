#pragma once

#include <string>
#include <string_view>

#include "model/lock.hpp"

namespace stackpin {

/// Where an image holds its own lock.
inline constexpr const char* lock_path_in_image = "/opt/stackpin/lock.json";

/// The same lock always gives the same bytes.
std::string format_lock_file(const Lock& lock);

/// Reads and checks a lock. Its values end up in paths, argument lists and Dockerfiles, so each
/// is held to the same rules as in a stack file. `file_name` starts each error.
Lock parse_lock_file(std::string_view text, const std::string& file_name);

}  // namespace stackpin
