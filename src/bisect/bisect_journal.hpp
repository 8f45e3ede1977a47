#pragma once

#include <map>
#include <optional>
#include <string>

#include "bisect/trial.hpp"
#include "store/cache.hpp"

namespace stackpin {

/// The trials of a bisection that has not finished, kept in the cache so that it can go on.
class BisectJournal {
 public:
  /// `inputs` is all that makes two bisections the same.
  BisectJournal(const Cache& cache, const std::string& inputs);

  [[nodiscard]] std::optional<Trial> find(const std::string& set) const;
  void add(const std::string& set, const Trial& trial);

  /// For the end of a bisection: the command may be another by the next, under the same name.
  void clear();

 private:
  void save() const;

  const Cache& m_cache;
  std::string m_inputs;
  std::map<std::string, Trial> m_trials;
};

}  // namespace stackpin
