# Builds with what scripts/setup-toolchain installed, and with none of this machine's libraries.
cmake_path(SET prefix NORMALIZE "${CMAKE_CURRENT_LIST_DIR}/../build/toolchain/env")
set(triplet x86_64-conda-linux-gnu)
set(CMAKE_CXX_COMPILER ${prefix}/bin/${triplet}-g++)
set(CMAKE_CXX_FLAGS "-isystem \"${prefix}/include\"" CACHE STRING "")

set(CMAKE_FIND_ROOT_PATH ${prefix} ${prefix}/${triplet}/sysroot)
foreach(kind IN ITEMS INCLUDE LIBRARY PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(ENV{PKG_CONFIG_LIBDIR} ${prefix}/lib/pkgconfig)
set(ENV{PKG_CONFIG_PATH} "")

# With --gc-sections, the static libarchive brings only the formats that we use. The shared one
# needs libxml2 and ICU, which are large, and LZO, which is under the GPL.
set(LibArchive_LIBRARY ${prefix}/lib/libarchive.a CACHE FILEPATH "")
set(CMAKE_CXX_STANDARD_LIBRARIES "-lbz2 -lcrypto -llz4 -llzma -lz -lzstd" CACHE STRING "")
set(CMAKE_EXE_LINKER_FLAGS "-L\"${prefix}/lib\" -Wl,--as-needed,--gc-sections,-z,relro"
    CACHE STRING "")
