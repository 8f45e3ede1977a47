# One static library for each folder of src/.
#
#   stackpin_library(NAME [USES folder...] [LINKS target...] [APART file...])
#
# A library can use only those that were declared before it, so there is no cycle. Its files may
# include only the folders that it uses, directly or through another.
function(stackpin_library name)
  cmake_parse_arguments(arg "" "" "USES;LINKS;APART" ${ARGN})
  file(GLOB files CONFIGURE_DEPENDS ${name}/*.cpp ${name}/*.hpp)

  set(reached ${name})
  foreach(used IN LISTS arg_USES)
    if(NOT TARGET stackpin_${used})
      message(FATAL_ERROR "src/${name} may not use src/${used}: links go only downward")
    endif()
    get_target_property(through_it stackpin_${used} STACKPIN_REACHES)
    list(APPEND reached ${through_it})
  endforeach()
  list(REMOVE_DUPLICATES reached)
  foreach(file IN LISTS files)
    file(STRINGS ${file} includes REGEX "^#include \"[a-z_]+/")
    list(TRANSFORM includes REPLACE "^#include \"([a-z_]+)/.*" "\\1")
    list(REMOVE_ITEM includes ${reached})
    if(includes)
      message(SEND_ERROR "${file} includes from ${includes}, which src/${name} does not use")
    endif()
  endforeach()

  list(FILTER files EXCLUDE REGEX "\\.hpp$|/main\\.cpp$")
  stackpin_unify(files ${name} ${arg_APART})
  add_library(stackpin_${name} STATIC ${files})
  set_target_properties(stackpin_${name} PROPERTIES STACKPIN_REACHES "${reached}")
  set_property(GLOBAL APPEND PROPERTY STACKPIN_LIBRARIES stackpin_${name})
  target_include_directories(stackpin_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  list(TRANSFORM arg_USES PREPEND stackpin_)
  target_link_libraries(stackpin_${name} PUBLIC ${arg_USES} PRIVATE ${arg_LINKS})
endfunction()

# Compiles files into TARGET as embedded_files(), keyed by their path below the project.
function(stackpin_embed target)
  file(GLOB files CONFIGURE_DEPENDS ${ARGN})
  add_custom_command(
    OUTPUT embedded_files.cpp
    COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} "-DFILES=${files}"
            -DOUTPUT=embedded_files.cpp -P ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
    DEPENDS ${files} ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
    VERBATIM)
  target_sources(${target} PRIVATE embedded_files.cpp)
endfunction()
