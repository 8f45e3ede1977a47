#pragma once

#include <memory>

#include "cluster/collective_log.hpp"

namespace stackpin::cluster {

class NcclTest;

/// Reads the output of nccl-tests and NCCL, which may hold several tests.
class NcclTestsLog {
 public:
  NcclTestsLog();
  NcclTestsLog(const NcclTestsLog&) = delete;
  NcclTestsLog& operator=(const NcclTestsLog&) = delete;
  ~NcclTestsLog();

  /// Says whether the line is one of nccl-tests' own.
  bool take(std::string_view line);

  /// One for each test.
  std::vector<CollectiveRun> finish();

 private:
  std::vector<std::unique_ptr<NcclTest>> m_tests;
  /// The latest test that lists each "HOST:PID".
  std::map<std::string, NcclTest*, std::less<>> m_processes;
};

}  // namespace stackpin::cluster
