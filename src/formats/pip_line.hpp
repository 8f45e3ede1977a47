#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace stackpin {

struct PipOption {
  enum class Kind : std::uint8_t {
    main_index,
    extra_index,
    find_links,
    requirements,
    constraints,
    editable,
    torch_backend,
    prereleases,
    /// A lock has hashes of its own.
    hashes,
    /// Tells how to install, rather than what.
    other,
  };

  Kind kind = Kind::other;
  /// As it was typed.
  std::string name;
  /// May hold a password, so no message shows it.
  std::string value;
};

/// One line of a requirements file, less its comment.
struct PipLine {
  /// Empty on a line of options.
  std::string requirement;
  std::vector<PipOption> options;

  /// Throws an Error for an option that neither pip nor uv has.
  static PipLine parse(std::string_view text);
};

}  // namespace stackpin
