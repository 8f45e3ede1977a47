# stackpin-probe links none of our libraries, and shares only plain structs with them. It is built
# the same way under every preset, since its bytes go into reproducible images.
set_directory_properties(PROPERTIES LINK_OPTIONS "")
get_directory_property(warnings COMPILE_OPTIONS)
list(FILTER warnings INCLUDE REGEX "^-W")
set_directory_properties(PROPERTIES COMPILE_OPTIONS "${warnings}")

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
             kernels/general.ptx kernels/tensor.ptx data/xids.tsv)
file(READ kernels/general.ptx general_ptx)
file(READ kernels/tensor.ptx tensor_ptx)
file(CONFIGURE OUTPUT ptx.cpp @ONLY CONTENT [[
#include "probe/ptx.hpp"
const char* stackpin::probe::general_ptx() { return R"ptx(@general_ptx@)ptx"; }
const char* stackpin::probe::tensor_ptx() { return R"ptx(@tensor_ptx@)ptx"; }
]])

file(READ data/xids.tsv xids)
file(CONFIGURE OUTPUT xid_table.cpp @ONLY CONTENT [[
#include "probe/kernel_log.hpp"
const char* stackpin::probe::xid_table() { return R"tsv(@xids@)tsv"; }
]])

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
stackpin_unify(sources probe runtime.cpp)
add_executable(stackpin-probe ${sources} ${CMAKE_CURRENT_BINARY_DIR}/ptx.cpp
               ${CMAKE_CURRENT_BINARY_DIR}/xid_table.cpp)
target_include_directories(stackpin-probe PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(stackpin-probe PRIVATE STACKPIN_VERSION="${PROJECT_VERSION}")
# runtime.cpp explains what keeps it within glibc 2.17. -fPIC avoids copy relocations, which that
# release's loader gets wrong when it is run by name.
target_compile_options(stackpin-probe PRIVATE
                       -O2 -g0 -fPIC -DNDEBUG -fno-exceptions -fno-rtti -fno-threadsafe-statics
                       -ffunction-sections -fdata-sections -ffile-prefix-map=${PROJECT_SOURCE_DIR}=.)
target_link_options(stackpin-probe PRIVATE
                    -s -static-libstdc++ -static-libgcc LINKER:--gc-sections,--wrap=__libc_start_main)
target_link_libraries(stackpin-probe PRIVATE
                      -Wl,--push-state,--no-as-needed,-l:libdl.so.2,-l:libpthread.so.0,--pop-state)
