#pragma once

#include <filesystem>

#include "model/paths.hpp"
#include "util/environment.hpp"

namespace stackpin {

/// The probe that is installed beside stackpin. In an image it is at `paths::probe`.
inline std::filesystem::path installed_probe() {
  return executable_folder() / std::filesystem::path(paths::probe).filename();
}

}  // namespace stackpin
