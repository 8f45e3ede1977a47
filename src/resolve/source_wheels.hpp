#pragma once

#include <map>
#include <optional>
#include <utility>

#include "sources/source_wheel.hpp"
#include "util/temporary.hpp"
#include "uv/uv.hpp"

namespace stackpin {

/// The packages of a resolution that no index has as wheels. uv never builds one: it is shown a
/// wheel, or told what the source requires.
class SourceWheels {
 public:
  /// Both locks must outlive this. With no `settle`, nothing is built and no package's code is run:
  /// a source is given with no file, and with facts that say so.
  SourceWheels(const Lock& lock, const Lock& kept, bool with_dependencies, SettleVersions settle,
               const Context& context);

  [[nodiscard]] bool builds() const { return static_cast<bool>(m_settle); }

  /// The requirement as uv is to see it, with any source replaced by its wheel.
  std::string present(const std::string& text);

  /// Null unless a requirement has given this package a source.
  [[nodiscard]] const LockedPackage* named(const std::string& name) const;

  /// Reads what a source distribution requires. Gives whether that may change uv's answer.
  bool learn_requirements(const ResolvedPackage& package, const NetworkSettings& network);

  /// Text for uv's settings, which tells it all that is known of these source distributions.
  [[nodiscard]] std::string uv_settings(const Strings& names) const;

  /// Call learn_requirements() first.
  LockedPackage wheel_of_sdist(const ResolvedPackage& package);

  /// Takes these as the versions to build against from now on.
  void build_against(const PackageVersions& versions);

  /// Whether anything has been learnt or outdated since the last call, so that uv must be asked
  /// again.
  bool take_news() { return std::exchange(m_has_news, false); }

  /// How many wheels have been asked for, whether or not the cache had them.
  [[nodiscard]] std::size_t orders() const { return m_orders; }

 private:
  struct Made {
    LockedPackage wheel;
    /// See built_against().
    std::string against;
    /// As the stack file has it.
    std::string location;
  };

  Made make(const std::string& name, const Source& source, const std::string& url);
  [[nodiscard]] bool is_current(const Made& made) const;

  /// The lock, with the versions to build against.
  Lock m_lock;
  const Lock& m_kept;
  bool m_with_dependencies;
  SettleVersions m_settle;
  const Context& m_context;
  std::map<std::string, Made> m_named;
  /// These two are by name and version. A source's requirements are none where only a build tells.
  std::map<std::pair<std::string, std::string>, std::optional<Strings>> m_requirements;
  std::map<std::pair<std::string, std::string>, Made> m_sdists;
  /// uv takes a wheel's name from its file's.
  TemporaryFolder m_links;
  bool m_is_settled = false;
  bool m_has_news = false;
  std::size_t m_orders = 0;
};

}  // namespace stackpin
