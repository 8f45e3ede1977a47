#pragma once

#include <optional>
#include <set>

#include "oci/layer_parts.hpp"

namespace stackpin {

/// Those wheels of a layer that is to be built whose files an offered layer already has.
class OfferedParts {
 public:
  OfferedParts() = default;

  /// Chooses the offer that has the most of the `wanted` parts. Nothing is fetched yet.
  OfferedParts(const Strings& wanted, const LayerOffers& offers);

  [[nodiscard]] bool has(const std::string& inputs) const { return m_offered.contains(inputs); }
  [[nodiscard]] bool empty() const { return m_offered.empty(); }

  /// Fetches that layer. If it turns out to be of no use, has() is false from then on.
  void fetch(Compression compression, const Cache& cache);

  /// After fetch(). This must outlive the tree.
  void add_to(FileTree& tree, const std::string& inputs) const { m_parts->add_to(tree, inputs); }

 private:
  Layer m_layer;
  std::set<std::string> m_offered;
  std::shared_ptr<const LayerParts> m_parts;
};

/// find_layer() for a layer of wheels or of their bytecode. One that 0.2.0 or 0.1.0 cached does not
/// say which files are whose, and is made again.
std::optional<Layer> find_layer_of_wheels(const Cache& cache, const std::string& inputs,
                                          std::size_t wheels, const LayerOffers& offers);

}  // namespace stackpin
