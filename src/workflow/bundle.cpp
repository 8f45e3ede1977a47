#include "workflow/bundle.hpp"

#include "base/prepared_base.hpp"
#include "fetch/conda_files.hpp"
#include "fetch/fabric_archive.hpp"
#include "fetch/fetch.hpp"
#include "image/assembly.hpp"
#include "image/bundle.hpp"
#include "registry/pull.hpp"
#include "sources/fetch_sources.hpp"
#include "workflow/export.hpp"
#include "workflow/locking.hpp"

namespace stackpin {

BundleResult bundle_stack(const StackSource& source, const fs::path& output,
                          const Context& context) {
  refuse_own_file(source, output);
  if (fs::exists(output) ? !fs::is_regular_file(output) : !output.has_filename()) {
    throw Error(Exit::bad_input, output.string() + " is not a plain file",
                "choose another with -o");
  }
  for (const Copy& copy : source.stack.copies) {
    if (std::error_code absent; fs::equivalent(output, source.stack.folder / copy.from, absent)) {
      throw Error(Exit::bad_input, output.string() + " is a file that the stack copies",
                  "choose another with -o");
    }
  }
  const Cache& cache = context.cache();
  Bundle bundle = {current_lock(source, context)};
  for (Lock lock : bundle.lock.platforms) {
    const ImageParts& parts = bundle.parts.emplace_back(
        make_image_parts(lock, {.frozen = true, .outputs = {output}}, context));
    fetch_layers(parts.layers(), cache);
    fetch_debian_files(lock, context.engine, cache);
    fetch_conda_packages(lock, cache);
    if (lock.fabric) {
      const File archive = File::open_to_read(fetch_plugin_archive(lock, cache));
      cache.add_download([&](const ByteSink& sink) { archive.stream(0, archive.size(), sink); });
    }
    fetch_sources(lock, true, context);
    fetch_wheels(lock, lock.packages, context);
  }
  const PhaseTimer timer(context.timings, "write");
  const std::string sha256 = write_bundle(bundle, output, cache);
  return {bundle.lock.first().versions(), output, fs::file_size(output), sha256};
}

}  // namespace stackpin
