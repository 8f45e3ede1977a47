#pragma once

#include "model/stack.hpp"
#include "store/http.hpp"
#include "util/process.hpp"

namespace stackpin {

/// The user's pip and uv settings, in the forms that uv and libcurl each need. uv ignores pip's,
/// so those are passed on wherever uv has none of its own.
struct IndexSettings {
  /// Addresses go to uv in variables, where other users cannot read a password in them.
  EnvironmentChanges uv_environment;
  Strings uv_arguments;
  /// The text of the only settings file that uv is to read.
  std::string uv_config;
  NetworkSettings network;
  /// The only index of each of these packages, where a request names that package itself.
  std::map<std::string, std::string> package_indexes;
};

/// `stack_indexes` come before the user's own.
IndexSettings read_index_settings(const Strings& stack_indexes);

/// With the stack's indexes, and those of its single packages.
IndexSettings index_settings_for(const Stack& stack);

}  // namespace stackpin
