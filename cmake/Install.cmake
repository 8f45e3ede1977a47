# What `cmake --install`, the .deb and pip put where.
#
# stackpin looks for uv and the probe beside its own file. So the three go into a private folder,
# where that uv hides nobody's own, and bin/ gets links. A wheel can hold no link: its programs go
# into bin/ itself, where the installer puts uv as a dependency.
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME stackpin)
if(SKBUILD)
  set(root ${SKBUILD_DATA_DIR})
  set(programs ${SKBUILD_SCRIPTS_DIR})
else()
  set(root "\${CMAKE_INSTALL_PREFIX}")
  set(programs libexec/stackpin)
endif()

# With a path that differs once installed, CMake would leave an empty entry in the built program's,
# which means the current folder.
set_target_properties(stackpin PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
# Unlike DT_RUNPATH, DT_RPATH serves the libraries' own libraries too.
target_link_options(stackpin PRIVATE LINKER:--disable-new-dtags)
install(TARGETS stackpin DESTINATION ${programs})
# As a plain file, which nothing strips: its bytes go into reproducible images.
set(STACKPIN_PROBE $<TARGET_FILE:stackpin-probe> CACHE STRING "The probe to install")
install(PROGRAMS ${STACKPIN_PROBE} DESTINATION ${programs})

install(CODE "
  cmake_policy(VERSION 3.25)
  set(root \"${root}\")
  set(source [[${PROJECT_SOURCE_DIR}]])
  set(binary [[${PROJECT_BINARY_DIR}]])
  set(stackpin [[$<TARGET_FILE:stackpin>]])" ALL_COMPONENTS)
install(SCRIPT packaging/Share.cmake)
if(SKBUILD)
  return()
endif()

option(STACKPIN_INSTALL_UV "Install a private uv. Without it, stackpin takes the one on PATH" ON)
if(STACKPIN_INSTALL_UV)
  install(SCRIPT packaging/Uv.cmake)
endif()
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/links)
foreach(name IN ITEMS stackpin stackpin-probe)
  file(CREATE_LINK ../${programs}/${name} ${PROJECT_BINARY_DIR}/links/${name} SYMBOLIC)
endforeach()
install(DIRECTORY ${PROJECT_BINARY_DIR}/links/ DESTINATION bin)

set(CPACK_GENERATOR DEB)
set(CPACK_PROJECT_CONFIG_FILE ${PROJECT_SOURCE_DIR}/packaging/CPack.cmake)
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
