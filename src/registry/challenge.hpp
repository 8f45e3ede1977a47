#pragma once

#include <map>
#include <string>
#include <string_view>

namespace stackpin {

/// What a server asks for in WWW-Authenticate.
struct Challenge {
  /// In lower case. Of several, "bearer" is preferred to "basic".
  std::string scheme;
  std::map<std::string, std::string> parameters;

  static Challenge parse(std::string_view header);
};

}  // namespace stackpin
