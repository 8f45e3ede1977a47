#pragma once

#include <string>

#include "model/lock.hpp"

namespace stackpin {

/// CycloneDX 1.6, with the Python, conda and Debian packages and the base. The same lock always
/// gives the same bytes.
std::string export_cyclonedx(const Lock& lock);

}  // namespace stackpin
