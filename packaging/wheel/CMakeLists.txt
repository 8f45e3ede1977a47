# Lays out the install in STAGE as a wheel, and compiles nothing. A wheel can hold no link, so the
# programs go into bin/ itself, where the installer also puts uv as a dependency.
cmake_minimum_required(VERSION 3.25)
project(stackpin LANGUAGES NONE)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME stackpin)

set(private ${STAGE}/libexec/stackpin)
execute_process(
  COMMAND ${PATCHELF} --force-rpath --set-rpath $ORIGIN/../libexec/stackpin/lib
          --output ${PROJECT_BINARY_DIR}/stackpin ${private}/stackpin
  COMMAND_ERROR_IS_FATAL ANY)
install(PROGRAMS ${PROJECT_BINARY_DIR}/stackpin ${private}/stackpin-probe
        DESTINATION ${SKBUILD_SCRIPTS_DIR})
install(DIRECTORY ${private}/lib DESTINATION ${SKBUILD_DATA_DIR}/libexec/stackpin)
install(DIRECTORY ${STAGE}/share DESTINATION ${SKBUILD_DATA_DIR} PATTERN licenses/uv EXCLUDE)
