#include "workflow/build_image.hpp"

#include "fetch/fetch.hpp"
#include "sources/fetch_sources.hpp"

namespace stackpin {

BuiltImage build_image(const Lock& lock, const BuildOptions& options, const Context& context) {
  // Offered layers may spare every source build. On another base, the audit reads all wheels.
  if (options.offers && !options.needs_all_wheels && !options.base &&
      (lock.base || lock.stack.bootstrap_suite())) {
    const std::size_t earlier = context.findings.size();
    try {
      return assemble_image(lock, lock.packages, options, context);
    } catch (const UnbuiltWheel&) {
      // The second try reports them again.
      context.findings.resize(earlier);
    }
  }
  Lock installed = lock;
  if (!options.base_only) {
    fetch_sources(installed, options.frozen, context);
  }
  BuiltImage built = assemble_image(lock, std::move(installed.packages), options, context);
  if (options.needs_all_wheels) {
    fetch_wheels(lock, built.installed.packages, context);
  }
  return built;
}

}  // namespace stackpin
