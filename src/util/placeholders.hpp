#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace stackpin {

/// Replaces each "{SCOPE.NAME}" with `value_of(NAME)`. Other braces stay, and so does whatever a
/// value holds.
std::string fill_placeholders(std::string_view text, std::string_view scope,
                              const std::function<std::string(std::string_view)>& value_of);

}  // namespace stackpin
