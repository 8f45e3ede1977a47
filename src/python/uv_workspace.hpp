#pragma once

#include <filesystem>
#include <vector>

namespace stackpin {

/// Where uv starts to look for its settings when it runs in `folder`: the root of the workspace or
/// project around it, or else `folder` itself. So a member's own settings do not count.
std::filesystem::path uv_workspace_root(const std::filesystem::path& folder);

/// The folders of the workspace's members, the root's included.
std::vector<std::filesystem::path> uv_workspace_members(const std::filesystem::path& root);

}  // namespace stackpin
