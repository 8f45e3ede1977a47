#include "workflow/dockerfile.hpp"

#include "export/dockerfile.hpp"
#include "fetch/conda_files.hpp"
#include "fetch/fetch.hpp"
#include "sources/fetch_sources.hpp"

namespace stackpin {

DockerfileResult write_dockerfile(Lock lock, const std::optional<std::string>& chosen_folder,
                                  bool asks_for_wheels, const Context& context) {
  const fs::path folder = chosen_folder.value_or("dockerfiles/" + lock.stack.name);
  const Cache& cache = context.cache();
  // The Dockerfile installs from that folder alone if it is there, so it must keep up.
  const bool with_wheels = asks_for_wheels || fs::is_directory(folder / "wheels");
  if (with_wheels) {
    fetch_and_verify_wheels(lock, false, context);
    fetch_conda_packages(lock, cache);
  } else {
    fetch_sources(lock, false, context);
  }
  write_build_context(lock, fetch_cluster_layer(lock, cache), cache, folder);
  if (with_wheels) {
    add_wheels_to_context(lock, cache, folder);
  }
  return {lock.stack.name, lock.versions(), folder};
}

}  // namespace stackpin
