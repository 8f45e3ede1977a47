#pragma once

#include <string>

#include "model/lock.hpp"
#include "util/file.hpp"

namespace stackpin {

/// The Debian packages that bootstrapping the stack's base would install today, with those of
/// `if_offered` that the suite has.
PackageVersions simulate_bootstrap(const Stack& stack, const Strings& if_offered = {});

/// Bootstraps the stack's base, and passes the tar stream to `sink`.
void run_bootstrap(const Stack& stack, const ByteSink& sink);

/// Whether apt's log says that the packages cannot be had, rather than that it could not ask.
bool is_refusal_of_apt(std::string_view log);

/// The mirror that the user chose, or nothing for mmdebstrap's own.
std::string chosen_debian_mirror();

/// The installed packages in the text of dpkg's status file.
PackageVersions parse_dpkg_status(std::string_view text);

}  // namespace stackpin
