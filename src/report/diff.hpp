#pragma once

#include <string>
#include <vector>

#include "model/bisection.hpp"

namespace stackpin {

std::string format_diff_text(const std::vector<Comparison>& comparisons);
std::string format_diff_markdown(const std::vector<Comparison>& comparisons);

std::string format_bisection_text(const Bisection& bisection);

}  // namespace stackpin
