#include "util/error.hpp"

#include <cerrno>
#include <filesystem>
#include <system_error>

namespace stackpin {

Error as_error(const std::exception& failure) {
  if (const auto* error = dynamic_cast<const Error*>(&failure)) {
    return *error;
  }
  // Any path that a user writes may be one that the system will not even look for.
  const auto* of_path = dynamic_cast<const std::filesystem::filesystem_error*>(&failure);
  if (of_path != nullptr && of_path->code() == std::errc::filename_too_long) {
    return {Exit::bad_input,
            "the path " + of_path->path1().string().substr(0, 80) + "... is too long",
            "check the argument or the line that names it"};
  }
  return {Exit::undetermined, failure.what()};
}

Error system_failure(const std::string& action, Exit status) {
  const int code = errno;
  std::string hint = "check the path and its permissions";
  if (code == ENOSPC || code == EDQUOT || code == EFBIG) {
    status = Exit::undetermined;
    hint = "free some space, or set STACKPIN_CACHE_DIR to a folder on a larger disk";
  } else if (code == EMFILE) {
    hint = "raise the limit on open files (ulimit -n), or lower --jobs";
  }
  return {status, "cannot " + action + ": " + std::generic_category().message(code), hint};
}

}  // namespace stackpin
