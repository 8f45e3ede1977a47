#pragma once

#include <map>
#include <string>
#include <vector>

#include "audit/builds.hpp"
#include "audit/providers.hpp"

namespace stackpin {

/// A library's needed libraries, and those that a rule says it opens.
Strings needs_of(const LibraryFacts& library);

bool has_kernels(const LibraryFacts& library);

/// Which libraries a set cannot do without: those that its imports load, and all that they need.
class Loading {
 public:
  /// The arguments must outlive this.
  Loading(const std::vector<PackageFacts>& packages, const Providers& providers,
          const ImportTrace& trace, const Builds& builds);

  [[nodiscard]] bool is_loaded(const std::string& path) const { return m_entries.contains(path); }

  /// For a loaded library: the one that Python loads, and that leads to it.
  [[nodiscard]] const std::string& entry_of(const std::string& path) const {
    return m_entries.at(path);
  }

  /// `start` and all that it needs, directly or not.
  [[nodiscard]] std::vector<Provider> closure_of(const Provider& start) const;

  /// Those of a package's libraries that none of its others needs, less the unused builds.
  [[nodiscard]] std::vector<Provider> outermost(const PackageFacts& package) const;

  /// Whether the package has Python extensions, and none of them is or needs this library.
  [[nodiscard]] bool is_beside_extensions(const Provider& library) const;

  /// If the library is or needs one of the numbered builds that its package chooses among, what
  /// follows their common start, such as "7.so". Otherwise it is empty.
  [[nodiscard]] std::string number_of_build(const Provider& library) const;

 private:
  void load(const Provider& entry);
  void load_what_all_need(const PackageFacts& package);
  void load_only_kernels(const PackageFacts& package, const ImportTrace& trace);

  const Providers& m_providers;
  const Builds& m_builds;
  /// How the paths of numbered builds start.
  Strings m_numbered;
  std::map<std::string, std::string> m_entries;
};

}  // namespace stackpin
