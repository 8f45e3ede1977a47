#include "layers/wheel_layer.hpp"

#include <fmt/core.h>

#include <deque>

#include "layers/layer_paths.hpp"
#include "layers/wheel_install.hpp"

namespace stackpin {
namespace {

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

std::string WheelLayerBuilder::inputs_of(const WheelGroup& wheels) const {
  // Raise the number whenever the same wheels would give other bytes.
  std::string inputs = "wheel layer 1";
  inputs += m_compression == Compression::splice ? "" : " single-member";
  for (const LockedPackage& wheel : wheels) {
    inputs += fmt::format("\n{} {}", wheel.name, wheel.sha256);
  }
  return inputs + m_place.identity();
}

std::optional<Layer> WheelLayerBuilder::find(const WheelGroup& wheels) const {
  return find_layer_of_wheels(m_cache, inputs_of(wheels), wheels.size(), m_offers);
}

OfferedParts WheelLayerBuilder::offered_parts(const WheelGroup& wheels) const {
  Strings wanted;
  for (const LockedPackage& wheel : wheels) {
    if (!has_size(m_cache.wheel(wheel.sha256), wheel.size)) {
      wanted.push_back(inputs_of({wheel}));
    }
  }
  return {wanted, m_offers};
}

WheelGroup WheelLayerBuilder::needed(const WheelGroup& wheels, const OfferedParts& parts) const {
  WheelGroup rest = wheels;
  std::erase_if(rest, [&](const LockedPackage& wheel) { return parts.has(inputs_of({wheel})); });
  return rest;
}

Layer WheelLayerBuilder::build(const WheelGroup& wheels, const OfferedParts& parts,
                               Progress& progress) const {
  Progress::Item item(progress,
                      wheels.size() == 1 ? wheels[0].name : count_of(wheels.size(), "wheel"),
                      total_size(wheels));
  std::deque<Wheel> opened;
  std::map<const ZipArchive*, const LockedPackage*> owners;
  FileTree tree;
  for (const LockedPackage& package : wheels) {
    tree.begin_part(inputs_of({package}));
    if (parts.has(inputs_of({package}))) {
      parts.add_to(tree, inputs_of({package}));
      continue;
    }
    try {
      const Wheel& wheel = opened.emplace_back(m_cache.wheel(package.sha256), package.name);
      owners[&wheel.zip()] = &package;
      install_wheel(wheel, m_place, tree);
    } catch (const Error& error) {
      throw wheel_error(package, error, m_cache);
    }
  }
  tree.restate_folders(m_place.folders);
  LayerWriter writer(m_cache, m_compression);
  tree.write(
      writer, [&](std::uint64_t bytes) { item.advance(bytes); },
      [&](const ZipArchive& zip, const Error& error) {
        throw wheel_error(*owners.at(&zip), error, m_cache);
      });
  item.set_done(total_size(wheels));
  Layer layer = writer.finish(describe(wheels));
  remember_paths(layer, tree, m_cache);
  layer.parts = tree.parts();
  layer.is_borrowed = !parts.empty();
  record_layer(m_cache, inputs_of(wheels), layer);
  return layer;
}

}  // namespace stackpin
