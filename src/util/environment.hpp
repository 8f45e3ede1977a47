#pragma once

#include <filesystem>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

namespace stackpin {

/// A variable's value. One that is set to nothing counts as unset.
std::optional<std::string> get_env(const std::string& name);

/// The value of the first of `names` that is set.
std::optional<std::string> first_env(std::initializer_list<const char*> names);

std::filesystem::path home_folder();

/// Expands a leading ~/, which a shell leaves alone after a colon and in a settings file.
std::string expand_home(std::string_view path);

/// The folder that an XDG variable names, or else `fallback` below the home folder.
std::filesystem::path xdg_folder(const std::string& variable, const std::string& fallback);

/// Where `name` is on PATH.
std::optional<std::filesystem::path> find_program(const std::string& name);

/// The folder of the running executable.
std::filesystem::path executable_folder();

/// False where STACKPIN_SHIPPED_FACTS=0 asks that every wheel be measured on this machine.
bool uses_shipped_facts();

}  // namespace stackpin
