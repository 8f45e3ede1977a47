# The probe's parsers, built as our libraries are. The linter knows them from the probe's own build.
set(probe_sources children counters cuda gpudirect host json kernel_log machine network nvml options
    port_errors result system table text xid)
list(TRANSFORM probe_sources REPLACE ".+" "${PROJECT_SOURCE_DIR}/src/probe/\\0.cpp")
stackpin_unify(probe_sources fuzz_probe)
add_library(fuzz_probe OBJECT ${probe_sources} ${PROJECT_BINARY_DIR}/src/probe/xid_table.cpp)
set_target_properties(fuzz_probe PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_include_directories(fuzz_probe PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(fuzz_probe PRIVATE STACKPIN_VERSION="${PROJECT_VERSION}")

get_property(libraries GLOBAL PROPERTY STACKPIN_LIBRARIES)
file(GLOB sources CONFIGURE_DEPENDS *_targets.cpp)
stackpin_unify(sources fuzz_targets)
add_library(fuzz_targets OBJECT ${sources} sandbox.cpp target.cpp)
target_link_libraries(fuzz_targets PUBLIC ${libraries} PkgConfig::codecs)
# sandbox.cpp takes the place of open(), and of our run(), http_exchange() and pause_to_retry().
set(replaced open _ZN8stackpin3runERKNS_7CommandE
    _ZN8stackpin13http_exchangeERKNS_11HttpRequestERKNS_15NetworkSettingsE
    _ZN8stackpin14pause_to_retryERKNS_15TransferFailureEj)
list(TRANSFORM replaced PREPEND LINKER:--wrap=)
target_link_options(fuzz_targets PUBLIC ${replaced})

add_executable(fuzz_replay replay.cpp)
target_link_libraries(fuzz_replay PRIVATE fuzz_targets fuzz_probe)

if(STACKPIN_SANITIZE MATCHES "fuzzer-no-link")
  add_executable(fuzzer fuzzer.cpp)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
  # A relative path lets ccache serve another checkout.
  file(RELATIVE_PATH ignored ${PROJECT_BINARY_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/uninstrumented.txt)
  foreach(target IN LISTS libraries ITEMS fuzz_probe fuzz_targets)
    target_compile_options(${target} PRIVATE -fsanitize-ignorelist=${ignored}
                           -fsanitize-coverage-ignorelist=${ignored})
  endforeach()
else()
  # Only kept compiling, and known to the linter.
  add_library(fuzzer OBJECT fuzzer.cpp)
  target_compile_options(fuzz_probe PRIVATE -O0)
  target_compile_options(fuzz_targets PRIVATE -O0)
endif()
target_link_libraries(fuzzer PRIVATE fuzz_targets fuzz_probe)
