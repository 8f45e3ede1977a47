#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "cluster/collective_log.hpp"
#include "model/bisection.hpp"
#include "model/host.hpp"
#include "model/lock.hpp"
#include "model/lock_diff.hpp"
#include "model/matrix.hpp"
#include "model/support.hpp"
#include "model/test_record.hpp"
#include "store/cache_usage.hpp"

namespace stackpin {

// What each command gives. A result is filled in as the work goes, so that a failure still reports
// what came before it: an optional member is empty, or a text is, until its step has been done.

/// A generated file. It goes to `path` or, where that is empty, to standard output.
struct Document {
  std::string content;
  std::string path;
};

struct InitResult {
  /// With --host.
  std::optional<Host> host;
  std::string stack_file;
  /// Written only for a shipped stack.
  std::string lock_file;
};

struct ListResult {
  struct Entry {
    /// Of its first cell, if it has a matrix.
    Stack stack;
    bool has_matrix = false;
  };

  std::vector<Entry> entries;
};

/// For a matrix, each cell has the pins, and the whole has the file.
struct LockResult {
  std::optional<PackageVersions> packages;
  std::size_t wheel_count = 0;
  std::uint64_t wheel_bytes = 0;
  /// How the pins moved, when there was a lock before.
  Strings changes;
  std::string path;
  std::optional<bool> file_changed;
};

/// Of `lock --check`, whose findings say how the lock has drifted.
struct LockCheckResult {
  std::optional<PackageVersions> packages;
  /// Both are empty for a cell.
  std::string lock_name;
  std::string stack_name;
};

struct AuditResult {
  /// It may have no GPU.
  Target target;
  Grid grid;
  std::optional<unsigned> oldest_driver;
  std::optional<unsigned> oldest_working_driver;
  /// For a lone wheel or library.
  std::optional<ArchitectureCounts> architectures;
  PackageVersions packages;
  /// With their facts.
  std::vector<LockedPackage> wheels;
};

struct FetchResult {
  struct Fetched {
    Platform platform;
    std::size_t wheel_count = 0;
    std::uint64_t wheel_bytes = 0;
    bool with_base = false;
  };

  PackageVersions packages;
  bool has_several_platforms = false;
  std::vector<Fetched> platforms;
};

struct DockerfileResult {
  std::string stack_name;
  PackageVersions packages;
  fs::path folder;
};

struct BuildResult {
  struct LayerEntry {
    std::string digest;
    std::string description;
    std::uint64_t size = 0;
  };

  struct PlatformImage {
    Platform platform;
    /// From the bottom up.
    std::vector<LayerEntry> layers;
    std::uint64_t size = 0;
  };

  struct Loaded {
    std::string engine;
    std::uint64_t bytes = 0;
  };

  /// Why an image went no further than the cache.
  enum class Held : std::uint8_t { no, by_strict, no_destination };

  /// Against the lock, in a mode that looks for the newest.
  Strings changes;
  std::string name;
  bool has_several_platforms = false;
  std::vector<PlatformImage> images;
  /// These two are set once every platform has been built.
  std::string digest;
  std::optional<PackageVersions> packages;
  /// From the stack's `tag`, and the name with it, if the image is pushed or loaded under that.
  std::string release_tag;
  std::string release_name;
  /// Taken from an image in a registry, in whole or in part.
  std::size_t borrowed_layers = 0;
  Held held = Held::no;
  Strings written;
  std::optional<std::uint64_t> pushed_bytes;
  std::optional<Loaded> loaded;
  /// The records' digests.
  std::optional<Strings> attached;
};

struct BundleResult {
  PackageVersions packages;
  std::string path;
  std::uint64_t size = 0;
  std::string sha256;
};

struct TestResult {
  /// The image or the environment.
  std::string subject;
  PackageVersions packages;
  TestHost machine;
  /// Both are empty for an environment, and the digest for an image that no manifest is known of.
  std::string image_id;
  std::string digest;
  /// The record's digest.
  std::optional<Strings> attached;
};

/// Of `verify` and `promote`.
struct VerifyResult {
  std::string image;
  std::string digest;
  std::vector<TestRecord> records;
  /// The new name, once it stands for the digest.
  std::string promoted;
  std::optional<std::uint64_t> pushed_bytes;
};

struct DoctorResult {
  Host host;
  bool is_passive = false;
  /// With a stack.
  std::optional<Grid> grid;
  std::optional<PackageVersions> packages;
};

struct MatrixResult {
  std::vector<Cell> cells;
  /// For GitHub or GitLab. It is empty after a failure, so that neither is given other text.
  std::optional<std::string> pipeline;
};

struct DiffResult {
  std::vector<Comparison> comparisons;
};

struct ClusterWriteResult {
  std::string job_name;
  std::optional<Document> document;
};

/// Of `cluster run` and `cluster judge`.
struct ClusterResult {
  /// Empty for `judge`.
  std::string job_name;
  std::optional<std::vector<cluster::CollectiveRun>> runs;
};

struct ExportResult {
  PackageVersions packages;
  std::optional<Document> document;
};

struct CacheResult {
  /// With --prune.
  std::optional<Usage> removed;
  /// By the cache's folders.
  std::map<std::string, Usage> parts;
  std::string path;

  [[nodiscard]] std::uint64_t total_bytes() const {
    std::uint64_t total = 0;
    for (const auto& part : parts) {
      total += part.second.bytes;
    }
    return total;
  }
};

/// One package's or the stack's requirement of another package.
struct Dependency {
  /// "torch 2.9.0", or the place in the stack file, such as "`constraints`".
  std::string of;
  std::string requirement;
  /// The shortest way from the stack to the package that asks, that one last. Empty for the stack.
  Strings path;
};

/// A release that is newer than the locked one.
struct NewerRelease {
  enum class Verdict : std::uint8_t { fits, fails, unknown };

  std::string name;
  std::string locked;
  std::string newest;
  /// Of its own wheel on the target, and the finding behind that.
  Verdict verdict = Verdict::unknown;
  std::string reason;
  /// Those that rule it out.
  std::vector<Dependency> held_by;
};

inline const char* name_of(NewerRelease::Verdict verdict) {
  constexpr std::array names = {"fits", "fails", "unknown"};
  return names.at(static_cast<std::size_t>(verdict));
}

struct WhyResult {
  std::string name;
  std::string version;
  std::vector<Dependency> needed_by;
  /// Whether the indexes have been asked, so that no `newer` means that there is none.
  bool has_asked = false;
  std::optional<NewerRelease> newer;
};

struct OutdatedResult {
  PackageVersions packages;
  std::vector<NewerRelease> releases;
};

struct RunResult {
  std::string image;
  bool has_gpus = false;
  int exit_status = 0;
};

struct VenvResult {
  PackageVersions packages;
  std::string path;
};

struct CompletionsResult {
  std::string content;
};

/// Holds none where the command failed before it had anything to say.
using Result = std::variant<std::monostate, InitResult, ListResult, LockResult, LockCheckResult,
                            AuditResult, FetchResult, DockerfileResult, BuildResult, TestResult,
                            DoctorResult, MatrixResult, DiffResult, Bisection, ClusterWriteResult,
                            ClusterResult, ExportResult, CacheResult, CompletionsResult, WhyResult,
                            OutdatedResult, RunResult, VenvResult, BundleResult, VerifyResult>;

}  // namespace stackpin
