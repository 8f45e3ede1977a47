#pragma once

#include "formats/stack_source.hpp"
#include "model/image_reference.hpp"

namespace stackpin {

/// The names of a stack's image: those `given`, or else the stack's own. One with no tag gets
/// `otherwise`, or the cell's name. "{matrix.KEY}" in them is filled in.
std::vector<ImageReference> image_names(const StackSource& source, const Strings& given,
                                        const std::string& otherwise = "latest");

/// The same with the stack's `tag`, for each name that was given no tag. None if it has no `tag`.
std::vector<ImageReference> release_names(const StackSource& source, const Strings& given,
                                          const Lock& lock);

/// Fills in "{matrix.KEY}" from the command line, where only the cell's own keys are known.
std::string fill_from_cell(const std::string& text, const Cell& cell);

}  // namespace stackpin
