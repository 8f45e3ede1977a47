#include "image/revision.hpp"

#include "util/environment.hpp"
#include "util/process.hpp"

namespace stackpin {

std::optional<Revision> find_revision(const fs::path& folder) {
  if (!find_program("git")) {
    return std::nullopt;
  }
  const std::string place = fs::absolute(folder / ".");
  const ProcessResult head = run({{"git", "-C", place, "rev-parse", "--verify", "HEAD"}});
  if (!head.ok()) {
    return std::nullopt;
  }
  const ProcessResult status = run({{"git", "-C", place, "--no-optional-locks", "status",
                                     "--porcelain", "--untracked-files=no"}});
  return Revision{std::string(trim(head.out)), !status.ok() || !status.out.empty()};
}

}  // namespace stackpin
