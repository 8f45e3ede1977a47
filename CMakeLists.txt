cmake_minimum_required(VERSION 3.25)
project(stackpin VERSION 0.4.0 LANGUAGES NONE
        DESCRIPTION "Locks, audits, builds and smoke-tests GPU ML stacks")
include(cmake/Dependencies.cmake)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

option(STACKPIN_TESTS "Define the unit test target" ON)
set(STACKPIN_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${CCACHE})
endif()

# Designated initializers leave out the fields that keep their defaults.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers)
# GCC 12 warns falsely about std::string's operator+ (GCC bug 105329).
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  add_compile_options(-Wno-restrict)
endif()
if(STACKPIN_SANITIZE)
  add_compile_options(-fsanitize=${STACKPIN_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${STACKPIN_SANITIZE})
endif()

include(cmake/Unity.cmake)
include(cmake/Libraries.cmake)
add_subdirectory(src)
include(cmake/Install.cmake)
if(STACKPIN_SANITIZE)
  include(cmake/Sanitized.cmake)
endif()

if(STACKPIN_TESTS)
  enable_testing()
  add_subdirectory(tests/fuzz)
  add_subdirectory(tests/probe)
  add_subdirectory(tests/unit)
endif()
