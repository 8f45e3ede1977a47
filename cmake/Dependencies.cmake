# Finds the compiler and the libraries. A failure names all that are missing, and the one command
# that installs them.
function(stackpin_stop_for missing)
  file(STRINGS ${PROJECT_SOURCE_DIR}/cmake/debian-packages.txt packages REGEX "^[^#]")
  list(JOIN packages " " packages)
  list(JOIN missing ", " missing)
  # CMake does not wrap an indented line.
  message(FATAL_ERROR "Building stackpin needs what this machine lacks: ${missing}.\n"
                      "On Debian or Ubuntu, this installs all that it needs:\n"
                      "  sudo apt-get install ${packages}\n")
endfunction()

find_program(any_compiler NAMES c++ g++ clang++ NO_CACHE)
if(NOT any_compiler AND NOT CMAKE_CXX_COMPILER AND NOT DEFINED ENV{CXX})
  stackpin_stop_for("a C++ compiler")
endif()
enable_language(CXX)

find_package(CLI11 QUIET)
find_package(CURL 7.80 QUIET)
find_package(fmt QUIET)
find_package(LibArchive QUIET)
find_package(nlohmann_json QUIET)
find_package(OpenSSL QUIET COMPONENTS Crypto)
find_package(PkgConfig QUIET)
find_package(Threads QUIET)
find_package(ZLIB QUIET)
find_path(utf8_include utf8.h PATH_SUFFIXES utf8cpp)
set(utf8_FOUND ${utf8_include})
if(PkgConfig_FOUND)
  pkg_check_modules(codecs QUIET IMPORTED_TARGET liblz4 libzstd)
  pkg_check_modules(isal QUIET IMPORTED_TARGET libisal)
  pkg_check_modules(toml QUIET IMPORTED_TARGET tomlplusplus)
  pkg_check_modules(yaml QUIET IMPORTED_TARGET yaml-0.1)
endif()

set(missing "")
foreach(library IN ITEMS CLI11 "CURL=libcurl 7.80 or later" fmt LibArchive nlohmann_json OpenSSL
                         PkgConfig=pkg-config Threads ZLIB "codecs=LZ4 or zstd" isal=ISA-L
                         toml=toml++ utf8=UTF8-CPP yaml=LibYAML)
  string(REPLACE "=" ";" names "${library}")
  list(GET names 0 package)
  list(GET names -1 title)
  if(NOT ${package}_FOUND)
    list(APPEND missing "${title}")
  endif()
endforeach()
if(missing)
  stackpin_stop_for("${missing}")
endif()
