#pragma once

#include <map>
#include <optional>
#include <vector>

#include "context/context.hpp"
#include "model/lock.hpp"
#include "python/requirement.hpp"
#include "resolve/framework_indexes.hpp"
#include "resolve/parent.hpp"
#include "resolve/source_wheels.hpp"
#include "util/temporary.hpp"
#include "uv/messages.hpp"
#include "uv/uv.hpp"

namespace stackpin {

/// Turns a stack's requirements into one wheel for each package, as often as a search asks.
class Candidates {
 public:
  /// `lock` has all but the wheels. `request` gives the options for uv. The versions
  /// and files of `kept` are preferred. Both locks must outlive this. SourceWheels explains
  /// `settle`.
  Candidates(const Lock& lock, const Lock& kept, HeldPins held, UvRequest request,
             const SettleVersions& settle, const Context& context);

  /// Throws with the status Exit::no when there is no such set.
  std::vector<LockedPackage> resolve(const Strings& more_requirements, const Strings& constraints);

  /// For wheels that resolve() has given.
  [[nodiscard]] WheelDownloads locate(const std::vector<LockedPackage>& packages) const;

  /// What uv warned of in the last resolve().
  [[nodiscard]] const Strings& warnings() const { return m_warnings; }

  /// Releases of the stack's own packages that were left because a dependency has no wheel.
  [[nodiscard]] const std::vector<Finding>& skipped() const { return m_skipped; }

  [[nodiscard]] const HeldPins& held() const { return m_held; }

  [[nodiscard]] std::size_t sources_ordered() const { return m_sources.orders(); }

 private:
  void state_request(const Strings& more_requirements, const Strings& constraints);
  std::vector<LockedPackage> pin_files(const Resolution& resolution);
  Resolution with_followed_pins(Resolution resolution);
  [[nodiscard]] IndexSettings settings() const;
  bool learn_requirements(const Resolution& resolution);
  bool work_around(const UvError& error);
  Resolution ask_uv();
  bool mind_skipped_releases(const Resolution& chosen);
  void hold_pins();
  Resolution ask_uv_with_pins_held();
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
  SourceWheels m_sources;
  /// The packages of a parent image whose requirements must be heard.
  Strings m_requirements;
  /// Those of a followed lock, as uv is to see them.
  Strings m_pins;
  /// Holds the wheels that stand for a parent image's packages.
  TemporaryFolder m_links;
  /// Whether the stack's sources replace those that other packages ask for.
  bool m_overrides_addresses = false;
  bool m_is_first_round = true;
};

}  // namespace stackpin
