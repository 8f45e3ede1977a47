#pragma once

#include <string>
#include <vector>

#include "model/lock.hpp"
#include "oci/layer.hpp"
#include "oci/oci_image.hpp"

namespace stackpin {

/// The Python that an image's environment is built on.
struct ImagePython {
  Version series;
  std::string program;
  /// The folder of its pip. Empty where it has none.
  std::string pip;
  /// Debian's Python also looks in an environment's dist-packages.
  bool reads_dist_packages = false;

  static ImagePython of(const Lock& lock);
};

/// The virtual environment that the wheels' layers fill.
Layer build_environment_layer(const ImagePython& python, const Cache& cache);

/// Hides the base's own /opt/venv, whose packages would otherwise mix with the lock's.
Layer build_hiding_layer(const Cache& cache);

/// Uninstalls the packages of a parent image that the lock replaces.
Layer build_removal_layer(const ImageEnvironment& environment, const Folders& folders,
                          const Cache& cache);

/// The state of an application's source.
struct Revision {
  std::string commit;
  bool has_uncommitted_changes = false;
};

/// What a GPU image holds besides its wheels. `probe` is empty if there is none for its platform.
Layer build_gpu_layer(const fs::path& probe, const Cache& cache);

/// The image's own lock, and the manifest of what is `installed`. The two differ where the base
/// was replaced, the mirror has moved on, or a wheel was built again.
Layer build_lock_layer(const Lock& lock, const Lock& installed,
                       const std::optional<Revision>& revision, const Cache& cache);

/// The environment variables of a lock's image, however it is built.
std::vector<ImageVariable> image_variables(const Lock& lock);

}  // namespace stackpin
