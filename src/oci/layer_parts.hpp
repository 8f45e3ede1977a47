#pragma once

#include <map>
#include <string>
#include <vector>

#include "oci/file_tree.hpp"
#include "util/mapped_file.hpp"

// Small wheels share layers. So that a change to one does not need the others' files again, a
// layer's record says which of its entries each wheel gave.

namespace stackpin {

/// One word of Layer::parts: the start of the inputs' hash, and runs of entries: "3fa9…:0-4,9-20".
/// Entries count from 0, in the order of their paths.
std::string format_part(const std::string& inputs, const std::vector<std::size_t>& entries);

/// A layer of one wheel is that wheel's part.
bool has_part(const Layer& layer, const std::string& inputs);

/// A layer in the cache, taken apart. Throws if it is not as its record says.
class LayerParts {
 public:
  /// `compression` is that of the layer that the parts will go into, and that this one had.
  LayerParts(Layer layer, Compression compression, const Cache& cache);

  /// This must outlive the tree.
  void add_to(FileTree& tree, const std::string& inputs) const;

 private:
  struct Entry {
    TarEntry header;
    std::string content;
    std::optional<Deflated> deflated;
  };

  Layer m_layer;
  MappedFile m_blob;
  std::vector<Entry> m_entries;
};

}  // namespace stackpin
