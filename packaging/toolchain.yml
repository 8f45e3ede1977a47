# The compiler and the libraries of the tarball, the wheel and the acceptance archive.
channels:
  - conda-forge
dependencies:
  # The oldest glibc that the packages run on. scripts/package reads this line.
  - sysroot_linux-64=2.28
  # These are close to Debian 12's, which the tests run with.
  - gxx_impl_linux-64=12.4.0
  - cli11=2.3.1
  - fmt=9.1.0
  - nlohmann_json=3.11.2
  - tomlplusplus=3.3.0
  - utfcpp=3.2.1
  # Not zlib-ng, which compresses to other bytes, and so would change the digests of layers.
  - zlib=1.3.2
  - libarchive=3.8.9
  # Later builds need libpsl, which brings 36 MB of ICU.
  - libcurl=8.20.0
  - openssl=3.6
  - isa-l=2.32
  - liblzma-devel=5.8
  - lz4-c=1.10
  - yaml=0.2.5
  - zstd=1.5
  - patchelf
