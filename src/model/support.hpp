#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "hardware/target.hpp"

namespace stackpin {

/// How a package runs on a GPU, from best to worst.
enum class Support : std::uint8_t { native, jit, partial, unknown, none };

/// Packages with GPU code, by GPU.
struct Grid {
  struct Row {
    std::string package;
    std::string version;
    std::vector<Support> cells;
  };

  std::vector<Gpu> gpus;
  std::vector<Row> rows;
};

/// Counts by library, by where in it the code lies, and by architecture.
using ArchitectureCounts =
    std::map<std::string, std::map<std::string, std::map<std::string, std::size_t>>>;

inline const char* name_of(Support support) {
  constexpr std::array names = {"native", "jit", "partial", "unknown", "none"};
  return names.at(static_cast<std::size_t>(support));
}

}  // namespace stackpin
