#pragma once

#include <functional>

#include "model/lock.hpp"
#include "store/cache.hpp"

namespace stackpin {

/// Gives the addresses of the mirrors to ask for these packages, or puts them in the cache itself.
using FindMirrors = std::function<Strings(const DebianPackages&)>;

/// Brings the lock's .deb files into the cache: from a mirror or, where that has dropped one, from
/// a snapshot archive. Throws an Error of the kind debian_files_gone where neither has one.
void fetch_debs(const Lock& lock, const FindMirrors& find_mirrors, const Cache& cache);

/// The snapshot archive that the user chose, or nothing for apt's own.
std::string chosen_debian_snapshot();

/// The last part of its path.
std::string file_name_of(const DebianPackage& package);

}  // namespace stackpin
