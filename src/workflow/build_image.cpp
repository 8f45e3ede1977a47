#include "workflow/build_image.hpp"

#include "sources/fetch_sources.hpp"

namespace stackpin {

BuiltImage build_image(const Lock& lock, const BuildOptions& options, const Context& context) {
  Lock installed = lock;
  if (!options.base_only) {
    fetch_sources(installed, options.frozen, context);
  }
  return assemble_image(lock, std::move(installed.packages), options, context);
}

}  // namespace stackpin
