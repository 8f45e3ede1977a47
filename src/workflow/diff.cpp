#include "workflow/diff.hpp"

#include <algorithm>

#include "audit/comparison.hpp"
#include "formats/readers.hpp"
#include "util/temporary.hpp"
#include "workflow/lock_argument.hpp"
#include "workflow/project_lock.hpp"

namespace stackpin {

namespace {

/// Another tool's file has no facts, so its wheels are fetched and scanned.
LockArgument read_side(const std::string& argument, const AuditOptions& options,
                       const Context& context) {
  const std::size_t colon =
      fs::exists(split_project_argument(argument).path) ? std::string::npos : argument.find(':');
  const std::string given = argument.substr(colon + 1);
  if (!is_project_file(given) || colon == 0) {
    return LockArgument::read(argument, context.findings);
  }
  refuse_if_unread(given);
  const fs::path path = split_project_argument(given).path;
  LockArgument side = {argument, path};
  const TemporaryFolder revision;
  std::string file = given;
  if (colon != std::string::npos) {
    for (const fs::path& name :
         {path.filename(), fs::path("pyproject.toml"), fs::path(".python-version")}) {
      if (const auto text = read_from_git(argument.substr(0, colon), path.parent_path() / name);
          text && !fs::exists(revision.path() / name)) {
        File::open_to_append(revision.path() / name).write(*text);
      }
    }
    if (!fs::exists(revision.path() / path.filename())) {
      return side;
    }
    file = (revision.path() / path.filename()).string() + given.substr(path.string().size());
  }
  try {
    const Lock lock = lock_of_project(file, options, context);
    side.cells[""] = {lock.stack, {lock}};
  } catch (const Error& error) {
    throw Error(
        error.status(),
        replace_all(error.what(), (revision.path() / "").string(), argument.substr(0, colon + 1)),
        error.hint(), error.kind());
  }
  return side;
}

}  // namespace

DiffResult diff_locks(const std::string& earlier, const std::string& later,
                      const AuditOptions& options, bool fails_on_loss, const Context& context) {
  const PhaseTimer timer(context.timings, "diff");
  const LockArgument before = read_side(earlier, options, context);
  const LockArgument after = read_side(later, options, context);
  after.require_present();
  // A misspelt path must not pass for a new lock, which can lose nothing.
  if (fs::weakly_canonical(fs::absolute(before.path)) !=
      fs::weakly_canonical(fs::absolute(after.path))) {
    before.require_present();
  }

  if (fails_on_loss && before.cells.empty()) {
    context.findings.push_back({"nothing-compared", Severity::warning, "",
                                earlier + " does not exist, so nothing can count as lost",
                                "if the stack was renamed, compare with its old name"});
  }
  const std::vector<Comparison> comparisons =
      compare_locks(before.cells, after.cells, options.gpus);
  std::ranges::move(find_losses(comparisons, fails_on_loss ? Severity::error : Severity::warning),
                    std::back_inserter(context.findings));
  return {comparisons};
}

}  // namespace stackpin
