#pragma once

namespace stackpin::media {

inline constexpr const char* index = "application/vnd.oci.image.index.v1+json";
inline constexpr const char* manifest = "application/vnd.oci.image.manifest.v1+json";
inline constexpr const char* config = "application/vnd.oci.image.config.v1+json";
inline constexpr const char* plain_layer = "application/vnd.oci.image.layer.v1.tar";
inline constexpr const char* gzip_layer = "application/vnd.oci.image.layer.v1.tar+gzip";
inline constexpr const char* zstd_layer = "application/vnd.oci.image.layer.v1.tar+zstd";

inline constexpr const char* docker_index =
    "application/vnd.docker.distribution.manifest.list.v2+json";
inline constexpr const char* docker_manifest =
    "application/vnd.docker.distribution.manifest.v2+json";
inline constexpr const char* docker_layer = "application/vnd.docker.image.rootfs.diff.tar.gzip";

}  // namespace stackpin::media
