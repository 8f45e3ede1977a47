#pragma once

#include <map>
#include <string>
#include <vector>

#include "util/text.hpp"

namespace stackpin {

/// What we need to know of uv's own files and variables: whether pip's settings would override
/// them, and how to reach the same servers with libcurl.
struct UvConfig {
  struct Source {
    /// Empty unless the index has a name.
    std::string name;
    std::string url;
  };

  /// Every index and find-links location.
  std::vector<Source> sources;
  bool has_default_index = false;
  bool has_extra_indexes = false;
  bool has_find_links = false;
  bool has_index_strategy = false;
  bool is_offline = false;
  Strings insecure_hosts;
  /// By scheme.
  std::map<std::string, std::string> proxies;
  Strings no_proxy;
  /// The files' settings for indexes and the network, as one uv.toml. Their overrides, exclusions
  /// and the like are left out: a lock must follow from the stack file, not from the current
  /// folder.
  std::string settings_file;
};

UvConfig read_uv_config();

}  // namespace stackpin
