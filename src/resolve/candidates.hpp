#pragma once

#include <map>
#include <optional>
#include <vector>

#include "context/context.hpp"
#include "model/lock.hpp"
#include "python/requirement.hpp"
#include "resolve/framework_indexes.hpp"
#include "resolve/parent.hpp"
#include "util/temporary.hpp"
#include "uv/messages.hpp"
#include "uv/uv.hpp"

namespace stackpin {

/// Turns a stack's requirements into one wheel for each package, as often as a search asks.
class Candidates {
 public:
  /// `lock` has all but the wheels. `request` gives the options for uv. The versions
  /// and files of `kept` are preferred. Both locks must outlive this. Unless it `builds_sources`,
  /// no package's code is run: one that has no wheel is given with no file, and with facts that say
  /// so. Its version is empty unless it is on an index.
  Candidates(const Lock& lock, const Lock& kept, HeldPins held, UvRequest request,
             bool builds_sources, const Context& context);

  /// Throws with the status Exit::no when there is no such set.
  std::vector<LockedPackage> resolve(const Strings& more_requirements, const Strings& constraints);

  /// Downloads wheels that resolve() has given.
  void fetch(const std::vector<LockedPackage>& packages);

  /// What uv warned of in the last resolve().
  [[nodiscard]] const Strings& warnings() const { return m_warnings; }

  /// Releases of the stack's own packages that were left because a dependency has no wheel.
  [[nodiscard]] const std::vector<Finding>& skipped() const { return m_skipped; }

  [[nodiscard]] const HeldPins& held() const { return m_held; }

 private:
  void make_named_wheels();
  void leave_unbuilt(Requirement requirement, const std::string& location);
  bool learn_requirements(const Resolution& resolution);
  bool work_around(const UvError& error);
  Resolution ask_uv();
  bool mind_skipped_releases(const Resolution& chosen);
  void hold_pins();
  Resolution ask_uv_with_pins_held();
  LockedPackage make_from_sdist(const ResolvedPackage& package);
  [[nodiscard]] bool is_from_source(const std::string& name) const;

  const Lock& m_lock;
  const Lock& m_kept;
  HeldPins m_held;
  Strings m_holds;
  UvRequest m_request;
  IndexSettings m_settings;
  FrameworkIndexes m_framework_indexes;
  const Context& m_context;
  std::map<std::string, Download> m_by_hash;
  Strings m_warnings;
  std::vector<Finding> m_skipped;
  bool m_builds_sources;
  /// The stack's own, with each source replaced by its wheel.
  Strings m_requirements;
  std::map<std::string, LockedPackage> m_named_wheels;
  /// The source distributions that stand as they are, by name and version.
  std::map<std::pair<std::string, std::string>, LockedPackage> m_unbuilt;
  /// uv takes a wheel's name from its file's.
  TemporaryFolder m_links;
  bool m_is_first_round = true;
};

}  // namespace stackpin
