#pragma once

#include <optional>
#include <string>
#include <vector>

#include "layers/environment.hpp"

namespace stackpin {

/// What an image takes from the user's own folder.
struct ProjectParts {
  /// One for each [[copy]].
  std::vector<Layer> copies;
  /// See digest_of_copies(). Empty where nothing is copied.
  std::string copies_digest;
  std::optional<Revision> revision;
};

/// What an image needs beside its lock and its wheels. Making these takes other programs, root, or
/// files that no lock pins.
struct ImageParts {
  Base base;
  /// Each of these has one layer, or none.
  std::vector<Layer> conda;
  std::vector<Layer> probe;
  std::vector<Layer> cluster;
  /// None where they are to be read from the stack's folder.
  std::optional<ProjectParts> project;

  [[nodiscard]] std::vector<Layer> layers() const {
    std::vector<Layer> all = base.layers;
    for (const std::vector<Layer>& more :
         {conda, probe, cluster, project.value_or(ProjectParts()).copies}) {
      all.insert(all.end(), more.begin(), more.end());
    }
    return all;
  }
};

}  // namespace stackpin
