#pragma once

#include <set>

#include "uv/uv.hpp"

namespace stackpin {

/// A framework's own index also has old copies of ordinary packages, and a stack's indexes come
/// first. Letting the newest on any index win would mend that, but would let anyone replace a
/// private package by publishing its name. So only those copies are weighed against the rest.
class FrameworkIndexes {
 public:
  explicit FrameworkIndexes(Strings stack_indexes) : m_indexes(std::move(stack_indexes)) {}

  /// For each such copy in `chosen` that has a newer version elsewhere, adds that version to the
  /// request's preferences. Gives whether it added any, and so whether to resolve again.
  bool prefer_current_versions(const Resolution& chosen, UvRequest& request,
                               const IndexSettings& settings);

 private:
  /// By name, for the packages that come from one of the stack's indexes.
  using Origins = std::map<std::string, std::string>;

  [[nodiscard]] Origins origins_of(const PackageVersions& versions, const UvRequest& request,
                                   const IndexSettings& settings) const;

  Strings m_indexes;
  std::set<std::pair<std::string, std::string>> m_weighed;
};

}  // namespace stackpin
