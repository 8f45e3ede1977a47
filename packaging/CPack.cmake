# The settings of the .deb.
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_MAINTAINER "The stackpin authors")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "stackpin pins Python packages for the GPUs and driver that they must run on,
reads their binaries to check that the kernels fit, builds the image, and runs
smoke tests in it. It brings a private copy of uv.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# uv resolves for any Python, but will not start without one.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "ca-certificates, python3")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "debian-archive-keyring, git, mmdebstrap, uidmap")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "docker.io | docker-ce | podman, kubernetes-client, qemu-user")
