#include "fetch/fabric_archive.hpp"

#include "fetch/source_tree.hpp"
#include "util/error.hpp"
#include "uv/index_settings.hpp"

namespace stackpin {

Source plugin_source(const Stack& stack) {
  return Source::parse(stack.fabric.value_or(Fabric()).plugin);
}

fs::path pin_plugin_archive(const Stack& stack, std::string& pin, const Cache& cache) {
  Source source = plugin_source(stack);
  source.pin = pin;
  if (source.kind == Source::Kind::path && fs::is_directory(stack.folder / source.location)) {
    throw Error(Exit::bad_input, "it is a folder", "make a tar file of it");
  }
  SourceTree tree(source, stack.folder, "", read_index_settings({}).network, cache);
  pin = tree.pin();
  return tree.file();
}

fs::path fetch_plugin_archive(const Lock& lock, const Cache& cache) {
  const std::string locked = lock.fabric.value_or(FabricPlugin()).sha256;
  const std::string location = plugin_source(lock.stack).location;
  try {
    if (fs::exists(cache.wheel(locked))) {
      cache.require_intact_wheel(locked, location);
      return cache.wheel(locked);
    }
    std::string pin = locked;
    fs::path archive = pin_plugin_archive(lock.stack, pin, cache);
    if (pin != locked) {
      throw Error(Exit::no, "it is not the archive that was locked",
                  "`stackpin lock` pins it anew");
    }
    return archive;
  } catch (const Error& error) {
    throw error.at("fabric_plugin " + location);
  }
}

}  // namespace stackpin
