#pragma once

#include "model/stack.hpp"
#include "util/toml_reader.hpp"

// The [sections] and [[sections]] of a stack file.

namespace stackpin {

/// Host reports are found from `folder`.
Target read_target(const TomlReader& file, const toml::table& table, const fs::path& folder);

ImageSettings read_image_settings(const TomlReader& file, const toml::table& table);
std::vector<Copy> read_copies(const TomlReader& file);
std::vector<Waiver> read_waivers(const TomlReader& file);
std::vector<UserTest> read_tests(const TomlReader& file);

std::map<std::string, SourceSettings> read_source_settings(const TomlReader& file);

}  // namespace stackpin
