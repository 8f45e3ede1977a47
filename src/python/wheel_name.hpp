#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "util/text.hpp"

namespace stackpin {

/// The parts of `name-version[-build]-python-abi-platform.whl`.
struct WheelName {
  std::string name;  ///< Normalized.
  std::string version;
  std::string build;
  Strings python_tags;
  Strings abi_tags;
  Strings platform_tags;

  /// A name that parses holds no slash, space or quote, so it is safe in paths and generated files.
  static std::optional<WheelName> parse(std::string_view file_name);
};

}  // namespace stackpin
