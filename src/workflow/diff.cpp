#include "workflow/diff.hpp"

#include <algorithm>

#include "audit/comparison.hpp"
#include "workflow/lock_argument.hpp"

namespace stackpin {

DiffResult diff_locks(const std::string& earlier, const std::string& later,
                      const std::vector<Gpu>& gpus, bool fails_on_loss, const Context& context) {
  const PhaseTimer timer(context.timings, "diff");
  const LockArgument before = LockArgument::read(earlier, context.findings);
  const LockArgument after = LockArgument::read(later, context.findings);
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
  const std::vector<Comparison> comparisons = compare_locks(before.cells, after.cells, gpus);
  std::ranges::move(find_losses(comparisons, fails_on_loss ? Severity::error : Severity::warning),
                    std::back_inserter(context.findings));
  return {comparisons};
}

}  // namespace stackpin
