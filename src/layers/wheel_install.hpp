#pragma once

#include <string>

#include "binary/wheel.hpp"
#include "layers/install_place.hpp"
#include "oci/file_tree.hpp"

namespace stackpin {

/// Adds what installing `wheel` into the image's environment would: its files in their places,
/// its scripts, and the records that let pip and uv upgrade or remove it. `wheel` must outlive
/// `tree`.
void install_wheel(const Wheel& wheel, const InstallPlace& place, FileTree& tree);

/// The script that starts an entry point.
std::string launcher_script(const EntryPoint& entry, const std::string& python = paths::python);

}  // namespace stackpin
