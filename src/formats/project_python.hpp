#pragma once

#include <vector>

#include "formats/project.hpp"

namespace stackpin {

/// Whether some release of a series meets specifiers, in which || parts alternatives.
bool allows_python(const std::string& specifiers, const Version& series);

/// The series to try, the likeliest first: the request's, that of a .python-version beside the
/// file, or all that `specifiers` allow. Throws if they allow none.
std::vector<Version> python_choices(const ProjectRequest& request, const std::string& specifiers);

}  // namespace stackpin
