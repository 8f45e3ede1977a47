#pragma once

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
};

/// `stack_indexes` come before the user's own.
IndexSettings read_index_settings(const Strings& stack_indexes);

}  // namespace stackpin
