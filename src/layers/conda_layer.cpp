#include "layers/conda_layer.hpp"

#include <fmt/core.h>

#include "archive/local_files.hpp"
#include "base/micromamba.hpp"
#include "layers/bytecode.hpp"
#include "oci/file_tree.hpp"
#include "util/console.hpp"

namespace stackpin {
namespace {

std::string conda_layer_key(const Lock& lock) {
  // Raise the number whenever the same packages would give other bytes.
  std::string inputs = fmt::format("conda layer 1\n{}", lock.stack.platform.name);
  for (const CondaPackage& package : lock.conda) {
    inputs += "\n" + package.sha256;
  }
  return inputs;
}

}  // namespace

std::optional<Layer> find_conda_layer(const Lock& lock, const LayerOffers& offers,
                                      const Cache& cache) {
  return find_layer(cache, conda_layer_key(lock), offers);
}

Layer build_conda_layer(const Lock& lock, const Cache& cache) {
  say(fmt::format("installing {}; later builds reuse them",
                  count_of(lock.conda.size(), "conda package")));
  const TemporaryFolder folder(cache.scratch());
  install_conda(lock, cache, folder.path());
  FileTree tree;
  for (const LocalFile& file : list_all_files(folder.path() / "prefix")) {
    const std::string path = paths::conda + "/" + file.name;
    // These records name this machine's folders, and the time.
    if (file.name.starts_with("conda-meta/")) {
      continue;
    }
    // Open MPI's only prints advice.
    if (file.name.starts_with("bin/.") && file.name.ends_with("-post-link.sh") &&
        !file.name.starts_with("bin/.openmpi-")) {
      warn(fmt::format("{} was not run; run it in the image if that package needs it", path));
    }
    if (file.type == TarEntry::Type::folder) {
      tree.add_folder(path);
    } else if (file.type == TarEntry::Type::symlink) {
      tree.add_link(path, file.link);
    } else if (file.name.ends_with(".pyc")) {
      tree.add_file(path, with_time_of_image(read_file(file.path)));
    } else {
      tree.add_local_file(path, file.path, file.executable);
    }
  }
  Layer layer = tree.to_layer(
      fmt::format("{} of conda-forge", count_of(lock.conda.size(), "package")), cache);
  record_layer(cache, conda_layer_key(lock), layer);
  return layer;
}

}  // namespace stackpin
