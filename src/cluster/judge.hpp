#pragma once

#include <string>
#include <vector>

#include "cluster/collective_log.hpp"
#include "util/file.hpp"

namespace stackpin::cluster {

/// A log, or a host report.
struct Evidence {
  std::string name;
  std::string text;
  /// False for a file that a sound run may leave with no test in it.
  bool must_show_test = true;
};

/// Reads files, the files in folders and their subfolders, and standard input for "-".
std::vector<Evidence> read_evidence(const Strings& paths);

struct Judgement {
  Verdict verdict;
  std::vector<CollectiveRun> runs;
};

/// The logs are taken together, as the parts of one job's output. It fails if a file shows nothing.
Judgement judge(const std::vector<Evidence>& evidence, const Expectation& expected);

}  // namespace stackpin::cluster
