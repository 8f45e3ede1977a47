#pragma once

#include "formats/project.hpp"

namespace stackpin {

/// Reads a pip requirements file with those that it names by -r and -c, or a pasted listing. Hashes
/// are dropped, and options other than indexes are passed over with a warning. The paths of local
/// packages start at the file's folder.
Project read_requirements_file(const ProjectRequest& request);

/// The same for the lines of pip that another file holds. A source with no name, which only pip's
/// build of it would tell, is listed as unread.
Project read_pip_lines(const fs::path& path, const Strings& lines);

}  // namespace stackpin
