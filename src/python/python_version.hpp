#pragma once

#include <string_view>

#include "util/version.hpp"

namespace stackpin {

/// The numbers of a Python package's version: 2.9.0 for "2.9.0rc1+cu128".
Version release_of(std::string_view version);

/// Whether a version meets specifiers such as ">=9.8,<10". Only release numbers are compared, so
/// a nightly, a candidate or a local build counts as the release that it leads to. This is for
/// judging what is installed; choosing versions is uv's work.
bool satisfies(std::string_view version, std::string_view specifiers);

/// The same by whole versions, in which 2.0rc1, 2.0 and 2.0.post1 all differ. A specifier with no
/// local part, such as +cu128, takes any.
bool satisfies_exactly(std::string_view version, std::string_view specifiers);

/// Whether `version` comes after `other`. Local parts do not count.
bool is_newer(std::string_view version, std::string_view other);

}  // namespace stackpin
