#pragma once

#include <functional>
#include <string>
#include <vector>

#include "model/check.hpp"
#include "model/finding.hpp"
#include "probe/children.hpp"

namespace stackpin::probe {

/// What is wrong, and what to do about it.
struct Trouble {
  std::string code;
  std::string hint;
};

/// A check with the findings that came of it. Until something passes it, it has failed.
struct Result {
  Check check;
  std::vector<Finding> findings;

  void pass(const std::string& detail);
  void skip(const std::string& reason);
  void fail(const Trouble& trouble, const std::string& detail);
  void remark(Severity severity, const Trouble& trouble, const std::string& message);
  /// An error fails the check, and anything less is a remark.
  void report(Severity severity, const Trouble& trouble, const std::string& message);

  [[nodiscard]] bool failed() const { return check.status == CheckStatus::fail; }
};

using Results = std::vector<Result>;

/// Null when that check gave none.
const Result* find_result(const Results& results, const std::string& name,
                          const std::string& device);

bool has_passed(const Results& results, const std::string& name, const std::string& device);

/// In a child: announces a check, runs it, and sends its result.
Result perform(const Channel& channel, const std::string& name, const std::string& device,
               const std::function<void(Result&)>& body);

/// In the parent: what perform() sent. A check that began and never ended has failed, and so has
/// a child that ended badly between checks.
Results receive(const ChildResult& child, const std::string& device);

}  // namespace stackpin::probe
