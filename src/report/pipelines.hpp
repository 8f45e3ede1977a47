#pragma once

#include <nlohmann/json_fwd.hpp>
#include <vector>

#include "model/matrix.hpp"

// A matrix as CI systems take one.

namespace stackpin {

/// With its tables whole again. Every value is text, but for true and false.
nlohmann::ordered_json cell_values_to_json(const Cell& cell);

/// {"include": [...]}, on one line, for fromJSON(). Throws for more cells than GitHub runs.
std::string format_github_matrix(const std::vector<Cell>& cells, const std::string& stack);

/// A child pipeline with a job for each cell. Each extends `.stackpin`, which `template_file`
/// defines if there is one.
std::string format_gitlab_pipeline(const std::vector<Cell>& cells, const std::string& stack,
                                   const std::optional<std::string>& template_file);

}  // namespace stackpin
