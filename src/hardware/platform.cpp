#include "hardware/platform.hpp"

#include <fmt/core.h>

#include "util/error.hpp"
#include "util/spelling.hpp"

namespace stackpin {

Platform Platform::parse(std::string_view text) {
  const std::string_view processor = text.starts_with("linux/") ? text.substr(6) : text;
  Strings names;
  for (const Platform& platform : {linux_amd64, linux_arm64}) {
    if (processor == platform.arch || processor == platform.machine) {
      return platform;
    }
    names.emplace_back(platform.name);
  }
  throw Error(Exit::bad_input, fmt::format("unknown platform '{}'", text), suggest(text, names));
}

}  // namespace stackpin
