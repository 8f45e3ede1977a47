#include "audit/comparison.hpp"
#include "builders.hpp"

namespace stackpin {
namespace {

/// A lock of torch alone, which is a CPU build if it has no fatbins.
Lock torch_lock(const char* fatbins, unsigned cuda = 12, const char* driver = "535") {
  LockedPackage torch = wheel_with("torch", {});
  if (!std::string_view(fatbins).empty()) {
    torch = wheel_with("torch", {gpu_library("torch/lib/libtorch_cuda.so", fatbins, cuda)});
  }
  // Wheels are told apart by this field, so it must differ whenever their facts do.
  torch.sha256 = fatbins + std::to_string(cuda);
  Lock lock = {.packages = {torch}, .audit = LockAudit{.version = facts_version}};
  lock.stack.name = "stack";
  lock.stack.base = "bootstrap:trixie";
  lock.stack.target = Target{.gpus = {Gpu::parse("H100")}, .driver = driver};
  return lock;
}

LockFile file_with(const std::vector<Lock>& platforms) {
  return {.stack = platforms.at(0).stack, .platforms = platforms};
}

std::vector<Comparison> compare_two(const Lock& before, const Lock& after, const char* gpus) {
  return compare_locks({{"", file_with({before})}}, {{"", file_with({after})}},
                       target_from(gpus).gpus);
}

/// "sm_70 lost, sm_100 gained".
std::string gpu_changes(const Comparison& comparison) {
  Strings changes;
  for (const GpuChange& change : comparison.diff.gpus) {
    changes.push_back(change.architecture + " " + name_of(change.kind));
  }
  return join(changes, ", ");
}

}  // namespace

TEST_CASE("Each move between two ratings is a loss, a gain or a change", "[audit]") {
  struct Row {
    const char* rating;
    const char* fatbins;
    /// What a move to each row's rating is called, in the order of the rows.
    const char* moves;
  };
  const Table<Row> rows = {
      {"native", "sm_90", "- changed lost lost lost"},
      {"jit", "compute_80@7.0", "changed - lost lost lost"},
      {"partial", "sm_70 sm_80 | sm_80 sm_90", "gained gained - lost lost"},
      {"unknown", "other", "changed changed changed - lost"},
      {"none", "sm_80", "gained gained gained changed -"},
  };
  for (const Row& from : rows) {
    const Strings moves = split_words(from.moves);
    std::size_t column = 0;
    for (const Row& to : rows) {
      CAPTURE(from.rating, to.rating);
      const std::string& move = moves.at(column++);
      const auto comparisons =
          compare_two(torch_lock(from.fatbins), torch_lock(to.fatbins), "H100");
      CHECK(gpu_changes(comparisons.at(0)) == (move == "-" ? "" : "sm_90 " + move));
      check_findings(find_losses(comparisons, Severity::error),
                     move == "lost" ? "error gpu-lost" : "");
    }
  }
}

TEST_CASE("Every architecture is compared, unless GPUs are named", "[audit]") {
  struct Row {
    const char* before;
    const char* after;
    const char* gpus;
    const char* changes;
  };
  const Table<Row> rows = {
      {"sm_70 sm_80 sm_90", "sm_80 sm_90 sm_100", "",
       "sm_70 lost, sm_75 lost, sm_100 gained, sm_103 gained"},
      {"sm_70 sm_80 sm_90", "sm_80 sm_90 sm_100", "V100,H100", "sm_70 lost"},
      {"gfx90a gfx942", "gfx942 gfx950", "", "gfx90a lost, gfx950 gained"},
      {"sm_90", "", "", "sm_90 lost"},
      // The last driver for a V100 is 580, which cannot compile PTX 9.1.
      {"compute_70@9.0", "compute_70@9.1", "V100,H100", "sm_70 lost"},
  };
  for (const Row& row : rows) {
    CAPTURE(row.before, row.after, row.gpus);
    const auto comparisons = compare_two(torch_lock(row.before), torch_lock(row.after), row.gpus);
    CHECK(gpu_changes(comparisons.at(0)) == row.changes);
    CHECK(join(comparisons.at(0).diff.gpus.at(0).packages, " ") == "torch");
  }
}

TEST_CASE("A newer oldest driver is a loss, unless the earlier target had it", "[audit]") {
  struct Row {
    unsigned cuda_before;
    unsigned cuda_after;
    const char* driver_before;
    Severity severity;
    const char* findings;
    const char* words = "";
  };
  const Table<Row> rows = {
      {12, 13, "535", Severity::warning, "warning driver-raised", "from 525 to 580"},
      {12, 13, "575", Severity::error, "error driver-raised"},
      {12, 13, "580", Severity::error, "note driver-raised"},
      {12, 12, "535", Severity::error, ""},
      {13, 12, "580", Severity::error, ""},
  };
  for (const Row& row : rows) {
    CAPTURE(row.cuda_before, row.cuda_after, row.driver_before);
    const auto comparisons = compare_two(torch_lock("sm_90", row.cuda_before, row.driver_before),
                                         torch_lock("sm_90", row.cuda_after, "580"), "H100");
    check_findings(find_losses(comparisons, row.severity), row.findings, row.words);
  }
}

TEST_CASE("A lock without usable facts never counts as covering a GPU", "[audit]") {
  const Lock scanned = torch_lock("sm_90");
  std::vector<Lock> unusable(3, scanned);
  unusable[0].audit.reset();
  unusable[1].audit = LockAudit{.version = facts_version, .is_trusted = false};
  unusable[2].audit = LockAudit{.version = facts_version + 1};
  for (const Lock& lock : unusable) {
    const auto forward = compare_two(scanned, lock, "V100,H100");
    CHECK(gpu_changes(forward.at(0)) == "sm_90 lost, sm_70 changed");
    check_findings(find_losses(forward, Severity::error), "error unknown");

    const auto backward = compare_two(lock, scanned, "V100,H100");
    CHECK(gpu_changes(backward.at(0)) == "sm_70 changed, sm_90 changed");
    check_findings(find_losses(backward, Severity::error), "warning unknown");
  }
}

TEST_CASE("A cell or a platform that is gone has lost its GPUs", "[audit]") {
  const Lock amd64 = torch_lock("sm_90");
  Lock arm64 = amd64;
  arm64.stack.platform = linux_arm64;
  const LockFile one = file_with({amd64});
  const auto losses = [](const CellLocks& before, const CellLocks& after) {
    return find_losses(compare_locks(before, after, target_from("H100").gpus), Severity::error);
  };
  const CellLocks both_cells = {{"kept", one}, {"gone", one}};
  check_findings(losses(both_cells, {{"kept", one}}), "error gpu-lost",
                 "gone: coverage is lost on sm_90");
  check_findings(losses({{"kept", one}}, both_cells), "");
  // A lock with no matrix is compared with each cell.
  check_findings(losses({{"", one}}, {{"kept", one}, {"cpu", file_with({torch_lock("")})}}),
                 "error gpu-lost", "cpu: coverage is lost on sm_90");

  const CellLocks both_platforms = {{"", file_with({amd64, arm64})}};
  check_findings(losses(both_platforms, {{"", one}}), "error gpu-lost", "linux/arm64");
  check_findings(losses({{"", one}}, both_platforms), "");
}

}  // namespace stackpin
