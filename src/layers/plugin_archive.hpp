#pragma once

#include <map>
#include <string>
#include <vector>

#include "util/file.hpp"

namespace stackpin {

/// One build of NCCL's plug-in.
struct PluginBuild {
  /// See FabricPlugin::member.
  std::string member;
  std::string library;
  /// The descriptions of some instance types that come with it, by file name.
  std::map<std::string, std::string> topologies;
  /// The libfabric in the same tar file, or in a Debian package beside its own. Often empty.
  std::string libfabric;
};

/// Every build in a tar file or Debian package, and in the Debian packages that a tar file holds.
/// AWS's EFA installer has one for each distribution and processor.
std::vector<PluginBuild> read_plugin_builds(const fs::path& archive);

}  // namespace stackpin
