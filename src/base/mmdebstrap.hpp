#pragma once

#include <string>

#include "model/lock.hpp"
#include "store/cache.hpp"

namespace stackpin {

/// Where apt's package keeps Debian's own sources, as an example.
inline constexpr std::string_view apt_examples = "usr/share/doc/apt/examples/";

/// The Debian packages that bootstrapping the stack's base would install today, with those of
/// `if_offered` that the suite has. With a cache, apt downloads only the lists that have changed.
DebianPackages simulate_bootstrap(const Stack& stack, const Strings& if_offered,
                                  const Cache* cache);

/// Bootstraps the lock's base from its files, which must be in the cache, and passes the tar stream
/// to `sink`. It needs no network.
void bootstrap_from_files(const Lock& lock, const Cache& cache, const ByteSink& sink);

/// The same from whatever the mirror has today.
void bootstrap_from_mirror(const Stack& stack, const ByteSink& sink);

/// The addresses that mmdebstrap would download from.
Strings find_debian_mirrors(const Stack& stack);

/// Whether apt's log says that the packages cannot be had, rather than that it could not ask.
bool is_refusal_of_apt(std::string_view log);

/// The mirror that the user chose, or nothing for mmdebstrap's own.
std::string chosen_debian_mirror();

}  // namespace stackpin
