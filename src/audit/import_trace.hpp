#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "audit/system.hpp"
#include "binary/package_facts.hpp"
#include "store/cache.hpp"

namespace stackpin {

/// An import that is certain to fail. stackpin_trace/values.py explains the first five fields.
struct TracedFailure {
  std::string kind;
  std::string what;
  std::string provider;
  std::string file;
  unsigned line = 0;
  /// The package that has `file`, and the one that loses something by it.
  std::string owner;
  std::string package;
  /// Such as "import flax" or "the command tensorboard".
  std::string lost;
  bool is_fatal = false;
};

/// What importing each package of a set would do.
struct ImportTrace {
  /// Paths of libraries, or bare sonames, that must load. Each comes with the file that asks.
  /// A path that ends in `*` stands for numbered builds, of which one must load.
  std::map<std::string, std::string> loaded;
  /// What ctypes' find_library() is asked for, such as "portaudio", likewise.
  std::map<std::string, std::string> sought;
  /// Those that are tried, and done without.
  std::set<std::string> optional;
  /// Packages whose code opens libraries by paths that it works out.
  std::set<std::string> opening;
  /// Packages that ship CUDA source, and call nvcc on it.
  std::set<std::string> compiling_cuda;
  /// Packages that cannot be imported without the system's CUDA toolkit.
  std::set<std::string> needing_toolkit;
  /// Such as "12.4". Empty without a CUDA build of torch.
  std::string torch_cuda;
  std::vector<TracedFailure> failures;
  /// Files whose syntax this machine's Python does not know.
  Strings unparsed;
  /// Why nothing was followed, if so.
  std::string error;
};

/// Runs stackpin_trace with this machine's python3, whose parser it uses. No package's code runs.
ImportTrace trace_imports(const std::vector<PackageFacts>& packages, const System& system,
                          const Version& python, const Cache& cache);

}  // namespace stackpin
