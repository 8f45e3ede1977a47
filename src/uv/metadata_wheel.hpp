#pragma once

#include <optional>

#include "binary/package_facts.hpp"

namespace stackpin {

/// A wheel with nothing but its metadata, which is all that uv needs to resolve.
void write_metadata_wheel(const std::string& dist_info, std::string_view metadata,
                          const fs::path& path);

/// The same in `folder` for an installed package, since no index need have that version. None for
/// a name or version that a wheel cannot have.
std::optional<fs::path> write_metadata_wheel(const PackageFacts& package, const fs::path& folder);

}  // namespace stackpin
