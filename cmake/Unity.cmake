option(STACKPIN_UNITY "Compile each folder as one translation unit" ON)

# Replaces the sources in the list VARIABLE, but for those named after NAME, with one that includes
# them all. Most of the compiler's time goes into the same headers and templates in every file.
#
# CMake's own UNITY_BUILD is not used, for two reasons. It writes absolute paths, which keep ccache
# from serving another checkout. And Clang's analyzer, which clang-tidy runs, looks into included
# sources only from a file whose name has "UnifiedSource" in it.
function(stackpin_unify variable name)
  if(NOT STACKPIN_UNITY)
    return()
  endif()
  set(unified ${CMAKE_CURRENT_BINARY_DIR}/UnifiedSource-${name}.cpp)
  set(content "")
  foreach(source IN LISTS ${variable})
    cmake_path(GET source FILENAME file)
    cmake_path(ABSOLUTE_PATH source)
    if(file IN_LIST ARGN)
      list(APPEND unified ${source})
    else()
      file(RELATIVE_PATH path ${CMAKE_CURRENT_BINARY_DIR} ${source})
      string(APPEND content "#include \"${path}\"  // NOLINT(bugprone-suspicious-include)\n")
    endif()
  endforeach()
  file(CONFIGURE OUTPUT UnifiedSource-${name}.cpp CONTENT "${content}" @ONLY)
  set(${variable} ${unified} PARENT_SCOPE)
endfunction()
