#pragma once

#include <cstdint>
#include <set>
#include <vector>

#include "audit/providers.hpp"
#include "audit/system.hpp"

namespace stackpin {

/// What keeps one library from loading, given that those which it needs do.
struct Obstacles {
  const LibraryFacts* library = nullptr;
  /// No package has these, and the system is not known to.
  Strings missing;
  /// CUDA libraries that the system supplies, and that were therefore not audited.
  Strings from_system;
  Strings undefined;
  /// The packages that should have had the undefined symbols.
  std::set<const PackageFacts*> suspects;
  /// Some of those symbols are a framework's, so it was built for another release of that.
  bool is_for_another_release = false;
  /// It needs something that only its users would have.
  bool is_plug_in = false;

  [[nodiscard]] bool blocks() const { return !missing.empty() || !undefined.empty(); }
};

/// Does for one library what the dynamic loader would.
class Linker {
 public:
  /// The arguments must outlive this.
  Linker(const std::vector<PackageFacts>& packages, const Providers& providers,
         const System& system);

  [[nodiscard]] Obstacles inspect(const Provider& user) const;

 private:
  using Found = std::map<std::string, const Provider*>;

  void find_undefined(const Found& found, const std::set<const PackageFacts*>& others,
                      bool all_were_read, Obstacles& obstacles) const;

  const Providers& m_providers;
  const System& m_system;
  std::vector<std::uint64_t> m_exports;
};

/// Whether every system has it, or a GPU's driver brings it.
bool is_taken_for_granted(const std::string& soname);

}  // namespace stackpin
