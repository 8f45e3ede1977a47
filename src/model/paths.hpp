#pragma once

#include <cstdint>
#include <string>

/// Where things are in an image. None has a Python version in it, so that a wheel for several
/// Pythons makes the same layer for all of them; python3.X is a link to python3.
namespace stackpin::paths {

inline const std::string venv = "/opt/venv";
inline const std::string scripts = venv + "/bin";
inline const std::string python = scripts + "/python";
inline const std::string library = venv + "/lib/python3";
inline const std::string site_packages = library + "/site-packages";
inline const std::string headers = venv + "/include/site/python3";

/// Not /opt/conda, which many bases have.
inline const std::string conda = "/opt/conda-forge";
inline const std::string manifest = "/opt/stackpin/manifest.json";
inline const std::string probe = "/opt/stackpin/bin/stackpin-probe";

/// On the loader's path. It holds only what NCCL and its plug-in open by name.
inline const std::string fabric_links = "/opt/stackpin/fabric/lib";
inline const std::string fabric_plugin = "/opt/stackpin/fabric/libnccl-net-ofi.so";

/// The time of every file: 1980-01-02, since zip files cannot hold a time before 1980.
inline constexpr std::int64_t file_time = 315619200;

}  // namespace stackpin::paths
