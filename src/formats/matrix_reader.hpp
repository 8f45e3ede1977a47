#pragma once

#include "model/matrix.hpp"
#include "util/toml_reader.hpp"

namespace stackpin {

/// The cells of [matrix], or of every [[matrix]]. None where the file has neither.
std::vector<Cell> read_matrix(const TomlReader& file);

}  // namespace stackpin
