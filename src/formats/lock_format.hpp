#pragma once

#include <string>
#include <string_view>

#include "model/lock_file.hpp"

namespace stackpin {

/// Where an image holds its own lock.
inline constexpr const char* lock_path_in_image = "/opt/stackpin/lock.json";

/// A lock file of one platform, as an image holds. The same lock always gives the same bytes.
std::string format_lock_file(const Lock& lock);

/// Reads and checks such a file. Its values end up in paths, argument lists and Dockerfiles, so
/// each is held to the same rules as in a stack file. `file_name` starts each error.
Lock parse_lock_file(std::string_view text, const std::string& file_name);

/// For telling equal ones apart from others within a run. No file holds these.
std::string digest_of_settings(const Stack& stack);
/// Of all but the stack.
std::string digest_of_content(const LockFile& file);

}  // namespace stackpin
