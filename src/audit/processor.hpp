#pragma once

#include <functional>
#include <string>
#include <vector>

#include "audit/system.hpp"
#include "binary/package_facts.hpp"

namespace stackpin {

/// The processor that a set is to run on, as ELF numbers it: the system's or, where that is not
/// known, that of most of its libraries. 0 if it has none.
std::uint16_t machine_of(const std::vector<PackageFacts>& packages, const System& system);

/// "x86_64" or "aarch64". Empty for any other.
std::string_view name_of_machine(std::uint16_t machine);

/// What the set's imports do with a file.
enum class FileUse : std::uint8_t { not_seen, optional, loaded };

/// Reports the extension modules and loaded libraries that this processor cannot load. Some wheels
/// carry a build for each processor, and then the others do no harm.
void check_processor(const PackageFacts& package, std::uint16_t machine,
                     const std::function<FileUse(const std::string&)>& use_of,
                     std::vector<Finding>& findings);

}  // namespace stackpin
