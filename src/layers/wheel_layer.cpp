#include "layers/wheel_layer.hpp"

#include <fmt/core.h>

#include <deque>

#include "layers/layer_paths.hpp"
#include "layers/wheel_install.hpp"

namespace stackpin {
namespace {

std::string wheel_layer_key(const WheelGroup& wheels, const InstallPlace& place,
                            Compression compression) {
  // Raise the number whenever the same wheels would give other bytes.
  std::string inputs = "wheel layer 1";
  inputs += compression == Compression::splice ? "" : " single-member";
  for (const LockedPackage& wheel : wheels) {
    inputs += fmt::format("\n{} {}", wheel.name, wheel.sha256);
  }
  return inputs + place.identity();
}

std::string describe(const WheelGroup& wheels) {
  Strings pins;
  for (const LockedPackage& wheel : wheels) {
    pins.push_back(wheel.name + "==" + wheel.version);
  }
  return join(pins, " ");
}

}  // namespace

Error wheel_error(const LockedPackage& wheel, const Error& error, const Cache& cache) {
  if (error.status() != Exit::bad_input) {
    return error;
  }
  cache.require_intact_wheel(wheel.sha256, wheel.file);
  return error.at(wheel.file);
}

std::optional<Layer> recall_wheel_layer(const WheelGroup& wheels, const InstallPlace& place,
                                        Compression compression, const Cache& cache) {
  return recall_layer(cache, wheel_layer_key(wheels, place, compression));
}

Layer build_wheel_layer(const WheelGroup& wheels, const InstallPlace& place,
                        Compression compression, const Cache& cache, Progress& progress) {
  Progress::Item item(progress,
                      wheels.size() == 1 ? wheels[0].name : count_of(wheels.size(), "wheel"),
                      total_size(wheels));
  std::deque<Wheel> opened;
  std::map<const ZipArchive*, const LockedPackage*> owners;
  FileTree tree;
  for (const LockedPackage& package : wheels) {
    try {
      const Wheel& wheel = opened.emplace_back(cache.wheel(package.sha256), package.name);
      owners[&wheel.zip()] = &package;
      install_wheel(wheel, place, tree);
    } catch (const Error& error) {
      throw wheel_error(package, error, cache);
    }
  }
  tree.restate_folders(place.folders);
  LayerWriter writer(cache, compression);
  tree.write(
      writer, [&](std::uint64_t bytes) { item.advance(bytes); },
      [&](const ZipArchive& zip, const Error& error) {
        throw wheel_error(*owners.at(&zip), error, cache);
      });
  item.set_done(total_size(wheels));
  Layer layer = writer.finish(describe(wheels));
  remember_paths(layer, tree, cache);
  remember_layer(cache, wheel_layer_key(wheels, place, compression), layer);
  return layer;
}

}  // namespace stackpin
