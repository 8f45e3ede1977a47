#pragma once

#include <string>
#include <string_view>

namespace stackpin {

/// What one line of a pasted text tells of the others.
struct Listing {
  /// With uv's "+ " lines, "- " lines are removals.
  bool has_additions = false;
  /// pip's third column, for wheels with a build tag.
  bool has_build_column = false;

  void notice(std::string_view line);
};

/// Turns a line that was pasted from the output of pip, uv, conda or torch's collect_env into a
/// requirement, and a heading into nothing. Any other line stays as it is.
std::string from_listing(std::string_view line, const Listing& listing);

}  // namespace stackpin
