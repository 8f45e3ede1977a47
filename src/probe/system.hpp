#pragma once

#include <optional>
#include <string>

#include "probe/text.hpp"

namespace stackpin::probe {

/// What can be read of a file without waiting. Nothing if it cannot be opened.
std::optional<std::string> read_text(const std::string& path);

/// Empty when the file cannot be read.
std::string first_line(const std::string& path);

/// Four bytes of a PCI device's configuration.
std::optional<std::uint32_t> read_register(const std::string& path, std::size_t offset);

/// Sorted, and empty when the folder cannot be read.
Strings list_folder(const std::string& path);

bool exists(const std::string& path);

/// With every link followed, or as it was given if that fails.
std::string real_path(const std::string& path);

/// A variable that is set to nothing is still set.
std::optional<std::string> variable(const char* name);

/// Seconds on a clock that never goes back.
double now();

/// Has this process killed when its parent ends. False if `parent` has ended already.
bool end_with_parent(std::uint64_t parent);

/// Keeps this process on those of its processors that are in a list such as "0-23,48-71".
void prefer_processors(const std::string& list);

}  // namespace stackpin::probe
