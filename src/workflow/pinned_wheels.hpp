#pragma once

#include <map>
#include <vector>

#include "context/context.hpp"
#include "formats/project.hpp"
#include "store/download.hpp"
#include "uv/index_settings.hpp"

namespace stackpin {

/// The wheels of another tool's lock, by its own file names and hashes.
class PinnedWheels {
 public:
  /// `lock` gives the interpreter and the indexes, and must outlive this.
  PinnedWheels(const Lock& lock, const Context& context);

  /// Sorted by name. A package that is only source code has no file.
  std::vector<LockedPackage> choose(const std::vector<PinnedPackage>& pins);

  /// Where the lock says, or on the user's indexes if it does not say.
  WheelDownloads locate(const std::vector<LockedPackage>& packages);

  /// From there, or else from the user's indexes, which may mirror that.
  void fetch(const WheelDownloads& downloads);

  /// Removes from the cache the wheels that it did not have before.
  void discard_fetched() const;

 private:
  LockedPackage choose_file(const PinnedPackage& pin);
  void find_on_indexes(const std::vector<LockedPackage>& packages);

  const Lock& m_lock;
  const Context& m_context;
  IndexSettings m_settings;
  /// By hash.
  std::map<std::string, Download> m_files;
  std::map<std::string, LockedPackage> m_located;
  std::vector<Download> m_fetched;
};

}  // namespace stackpin
