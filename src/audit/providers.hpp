#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "binary/package_facts.hpp"

namespace stackpin {

struct Provider {
  const PackageFacts* package;
  const LibraryFacts* library;
};

/// The libraries of an environment, by the names that they can be asked for.
///
/// Python packages open their libraries by path before anything needs them, so a library anywhere
/// in the environment counts as found. RPATH only decides between several of one name.
class Providers {
 public:
  /// `packages` must outlive this.
  explicit Providers(const std::vector<PackageFacts>& packages);

  /// The library that `user` would get for one of its needs, or null. Those on its search path
  /// come first, and among equals its own package's.
  [[nodiscard]] const Provider* find(const std::string& need, const Provider& user) const;

  [[nodiscard]] bool has(const std::string& name) const {
    return m_by_name.contains({name, nullptr});
  }

  /// Whether it has any version of `name`, which ends in .so.
  [[nodiscard]] bool has_any_version(const std::string& name) const {
    const auto found = m_by_name.lower_bound({name, nullptr});
    return found != m_by_name.end() && found->first.first.starts_with(name);
  }

 private:
  /// The first position in m_all for a key, within one package or, under null, within any.
  using Index = std::map<std::pair<std::string, const PackageFacts*>, std::size_t>;

  [[nodiscard]] const Provider* first_of(const Index& index, const Strings& keys,
                                         const PackageFacts* preferred) const;

  std::vector<Provider> m_all;
  Index m_by_name;
  /// By the name within the library's folder.
  Index m_by_place;
};

}  // namespace stackpin
