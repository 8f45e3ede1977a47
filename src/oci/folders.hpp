#pragma once

#include "model/lock.hpp"

// A layer's entry for a folder replaces what is below it: the owner, the mode, and a link of that
// name. So a layer that writes among the base's folders has to know them.

namespace stackpin {

/// How many levels of a base's folders are recorded.
inline constexpr std::size_t folder_depth = 3;

/// 2 for /usr/bin.
std::size_t depth_of(std::string_view path);

/// A folder as bases have it, where nothing else is known.
Folder usual_folder(const std::string& path);

/// Those of the lock's base or, where it has not been read, Debian's main ones.
Folders folders_of(const Lock& lock);

/// An absolute path with its links followed, and no slash at its end. The root is "".
std::string follow_links(const Folders& folders, const std::string& path);

}  // namespace stackpin
