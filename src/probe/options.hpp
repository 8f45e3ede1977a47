#pragma once

#include <string>

#include "probe/text.hpp"

namespace stackpin::probe {

struct Options {
  bool json = false;
  bool strict = false;
  bool list_only = false;
  /// Health alone, with no context on any GPU.
  bool passive = false;
  /// Whether the caller knows that nothing keeps a GPU from us.
  bool whole_host = false;
  /// For each GPU, and on top of the burn.
  double timeout_seconds = 60;
  double burn_seconds = 0;
  /// Goes before /dev, /etc, /proc and /sys.
  std::string root;

  /// The help or the version, if that was asked for.
  std::string answer;
  /// What is wrong with the command line.
  std::string error;
};

Options parse_options(const Strings& arguments);

}  // namespace stackpin::probe
