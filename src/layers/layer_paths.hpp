#pragma once

#include <vector>

#include "oci/file_tree.hpp"

namespace stackpin {

/// Spares the check below from inflating the layer.
void remember_paths(const Layer& layer, const FileTree& tree, const Cache& cache);

/// Throws if one of the wheels' layers has a file where another has a folder. No installer could
/// install both, while in an image the upper one would silently delete the other.
void require_files_apart_from_folders(const std::vector<Layer>& layers, const Cache& cache);

/// Whether it has a folder directly in `parent`.
bool has_folder_in(const Layer& layer, const std::string& parent, const Cache& cache);

}  // namespace stackpin
