find_package(Catch2 QUIET)
if(NOT Catch2_FOUND)
  message(STATUS "Catch2 is not installed, so there are no unit tests")
  return()
endif()

add_compile_options(-O0)
if(Catch2_VERSION VERSION_LESS 3)
  add_library(catch2_main OBJECT catch2_main.cpp)
  target_link_libraries(catch2_main PUBLIC Catch2::Catch2)
else()
  add_library(catch2_main INTERFACE)
  target_link_libraries(catch2_main INTERFACE Catch2::Catch2WithMain)
endif()

# Makes the executable NAME_tests from the tests in FOLDER, and links it to the remaining arguments.
function(stackpin_tests name folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*_test.cpp)
  stackpin_unify(sources ${name})
  add_executable(${name}_tests ${sources})
  target_link_libraries(${name}_tests PRIVATE catch2_main ${ARGN})
  add_test(NAME ${name} COMMAND ${name}_tests)
endfunction()

stackpin_tests(unit ${CMAKE_CURRENT_SOURCE_DIR} stackpin_cli ZLIB::ZLIB)
# Apart from the rest, so that an edit of the audit compiles and links nothing above it.
stackpin_tests(audit ${CMAKE_CURRENT_SOURCE_DIR}/audit stackpin_audit)
