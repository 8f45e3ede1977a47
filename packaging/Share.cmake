# Installs share/: the licence, the schemas, the set-ups for monitoring, and the completions that
# the program itself prints.
file(INSTALL "${source}/LICENSE" DESTINATION "${root}/share/doc/stackpin" TYPE FILE RENAME copyright)
file(GLOB schemas "${source}/schemas/*.json")
if(schemas)
  file(INSTALL ${schemas} DESTINATION "${root}/share/stackpin/schemas" TYPE FILE)
endif()

file(INSTALL "${source}/monitoring" DESTINATION "${root}/share/stackpin" TYPE DIRECTORY
     USE_SOURCE_PERMISSIONS)

set(bash bash-completion/completions/stackpin)
set(fish fish/vendor_completions.d/stackpin.fish)
set(zsh zsh/site-functions/_stackpin)
# Debian's zsh reads that folder only below /usr/local.
if(root MATCHES "/usr$" AND EXISTS /etc/debian_version)
  set(zsh zsh/vendor-completions/_stackpin)
endif()
foreach(shell IN ITEMS bash fish zsh)
  set(path "${root}/share/${${shell}}")
  execute_process(COMMAND "${stackpin}" completions ${shell} OUTPUT_VARIABLE script
                  COMMAND_ERROR_IS_FATAL ANY)
  file(WRITE "$ENV{DESTDIR}${path}" "${script}")
  file(CHMOD "$ENV{DESTDIR}${path}" PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
  list(APPEND CMAKE_INSTALL_MANIFEST_FILES "${path}")
endforeach()
