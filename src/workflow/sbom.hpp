#pragma once

#include <optional>
#include <string>

#include "context/context.hpp"
#include "oci/oci_image.hpp"

namespace stackpin {

/// The lock's SBOM. Licences and dependencies are read from the packages, and from `built` where
/// the base has been made. A finding names whatever could not be had.
std::string make_sbom(Lock lock, const std::optional<Base>& built, const Context& context);

}  // namespace stackpin
