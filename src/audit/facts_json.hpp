#pragma once

#include <nlohmann/json.hpp>

#include "binary/package_facts.hpp"

namespace stackpin {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ElfLinkage, soname, needed, search_path, needed_versions,
                                   defined_versions)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LibraryFacts, path, machine, linkage, imports, exports,
                                   needs_numpy_1, needs_executable_stack, named_libraries,
                                   compiles_for, linked_code, stubs, embedded_code,
                                   relocatable_code, unreadable, corrupt)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PackageFacts, name, version, requirements, files, libraries,
                                   sources)

}  // namespace stackpin
