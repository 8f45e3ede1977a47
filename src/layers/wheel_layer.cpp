#include "layers/wheel_layer.hpp"

#include <fmt/core.h>

#include <deque>

#include "layers/layer_paths.hpp"
#include "layers/wheel_install.hpp"
#include "util/embedded.hpp"
#include "util/environment.hpp"

namespace stackpin {
namespace {

std::string describe(const WheelGroup& wheels) {
  Strings pins;
  for (const LockedPackage& wheel : wheels) {
    pins.push_back(wheel.name + "==" + wheel.version);
  }
  return join(pins, " ");
}

/// The digest and diff ID that a layer with these inputs had when stackpin was made. Empty if none.
Strings known_hashes(const std::string& inputs) {
  const std::string_view table = embedded_file("src/layers/data/known-layers.txt");
  const std::string name = name_of_inputs(inputs) + " ";
  const std::size_t at = uses_shipped_facts() ? table.find(name) : std::string_view::npos;
  return at == std::string_view::npos
             ? Strings()
             : split_words(table.substr(at + name.size(), table.find('\n', at) - at - name.size()));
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
  const auto write = [&](bool is_known) {
    item.set_done(0);
    LayerWriter writer(m_cache, m_compression, is_known);
    tree.write(
        writer, [&](std::uint64_t bytes) { item.advance(bytes); },
        [&](const ZipArchive& zip, const Error& error) {
          throw wheel_error(*owners.at(&zip), error, m_cache);
        });
    item.set_done(total_size(wheels));
    return writer.finish(describe(wheels));
  };
  const Strings known = known_hashes(inputs_of(wheels));
  Layer layer = write(!known.empty());
  // The same bytes have the same diff ID. Another zlib, or a damaged wheel, gives other bytes.
  if (!known.empty() && layer.digest == known.at(0)) {
    layer.diff_id = known.at(1);
  } else if (!known.empty()) {
    layer = write(false);
  }
  remember_paths(layer, tree, m_cache);
  layer.parts = tree.parts();
  layer.is_borrowed = !parts.empty();
  record_layer(m_cache, inputs_of(wheels), layer);
  return layer;
}

}  // namespace stackpin
