#include "model/matrix.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "util/error.hpp"
#include "util/limits.hpp"
#include "util/placeholders.hpp"
#include "util/sha256.hpp"
#include "util/spelling.hpp"

namespace stackpin {
namespace {

using Setting = Settings::value_type;

// A tag has up to 128 characters, and the stack's own goes before the name.
constexpr std::size_t longest_name = 72;

std::string_view axis_of(std::string_view key) {
  return key.substr(0, key.find('.'));
}

bool has_axis(const Settings& settings, std::string_view key) {
  return std::ranges::any_of(settings,
                             [&](const Setting& s) { return axis_of(s.first) == axis_of(key); });
}

bool has(const Settings& settings, const Setting& setting) {
  return std::ranges::find(settings, setting) != settings.end();
}

Error too_many_cells() {
  return {Exit::bad_input, fmt::format("the matrix has over {} cells", limit::matrix_cells),
          "split it among several stack files; cells count even if `exclude` drops them"};
}

std::size_t count_combinations(const MatrixBlock& block) {
  std::size_t count = block.axes.empty() ? 0 : 1;
  for (const std::vector<Settings>& axis : block.axes) {
    count *= axis.size();
    if (count > limit::matrix_cells) {
      throw too_many_cells();
    }
  }
  return count;
}

/// Before any cell is made.
void check_limits(const std::vector<MatrixBlock>& blocks) {
  std::size_t combinations = 0;
  std::set<std::string_view> keys;
  const auto add_keys = [&](const std::vector<Settings>& entries) {
    for (const Settings& entry : entries) {
      for (const Setting& setting : entry) {
        keys.insert(setting.first);
      }
    }
  };
  for (const MatrixBlock& block : blocks) {
    combinations += count_combinations(block);
    std::ranges::for_each(block.axes, add_keys);
    add_keys(block.include);
  }
  if (combinations > limit::matrix_cells) {
    throw too_many_cells();
  }
  if (keys.size() > limit::matrix_keys) {
    throw Error(Exit::bad_input, fmt::format("the matrix has over {} keys", limit::matrix_keys),
                "let its cells use the same keys, or split it among several stack files");
  }
}

/// Each combination of a block's axes, indexed so that no rule has to look at them all.
class Combinations {
 public:
  explicit Combinations(const MatrixBlock& block)
      : m_all(count_combinations(block)), m_positions(m_all.size()) {
    std::iota(m_positions.begin(), m_positions.end(), 0);
    std::size_t run = m_all.size();
    for (const std::vector<Settings>& axis : block.axes) {
      run /= std::max<std::size_t>(axis.size(), 1);
      for (std::size_t i = 0; i < m_all.size(); ++i) {
        for (const Setting& setting : axis[(i / run) % axis.size()]) {
          m_all[i].push_back(setting);
          m_positions_with[setting].push_back(i);
        }
      }
    }
  }

  [[nodiscard]] const std::vector<Settings>& all() const { return m_all; }

  /// The positions of those that have every one of these settings.
  [[nodiscard]] std::vector<std::size_t> matching(const Settings& rule) const {
    const std::vector<std::size_t>* fewest = &m_positions;
    for (const Setting& setting : rule) {
      const auto found = m_positions_with.find(setting);
      if (found == m_positions_with.end()) {
        return {};
      }
      fewest = found->second.size() < fewest->size() ? &found->second : fewest;
    }
    std::vector<std::size_t> matches;
    std::ranges::copy_if(*fewest, std::back_inserter(matches), [&](std::size_t i) {
      return std::ranges::all_of(rule, [&](const Setting& s) { return has(m_all[i], s); });
    });
    return matches;
  }

 private:
  std::vector<Settings> m_all;
  std::vector<std::size_t> m_positions;
  std::map<Setting, std::vector<std::size_t>> m_positions_with;
};

/// A number says little alone, so it gets its axis: "gcc-python3.12-x64_1".
std::string name_for(const Settings& settings) {
  Strings parts;
  std::set<std::string_view> named;
  for (const auto& [key, value] : settings) {
    const std::string_view axis = axis_of(key);
    if (!named.insert(axis).second) {
      continue;
    }
    const bool is_word_alone =
        !value.empty() && !is_digit(value[0]) && value != "true" && value != "false";
    const bool needs_gap = is_digit(axis.back()) || value.empty() || !is_digit(value[0]);
    parts.push_back(is_word_alone ? value
                                  : fmt::format("{}{}{}", axis, needs_gap ? "_" : "", value));
  }
  std::string name = join(parts, "-");
  std::ranges::replace_if(
      name, [](char c) { return !is_alphanumeric(c) && c != '.' && c != '-'; }, '_');
  return name.starts_with('.') || name.starts_with('-') ? "_" + name : name;
}

/// An entry joins each combination whose own values it leaves alone, or else is a cell itself.
std::map<std::size_t, Cell> expand_block(const MatrixBlock& block) {
  const Combinations combinations(block);
  const std::vector<Settings>& originals = combinations.all();
  std::map<std::size_t, Cell> cells;
  for (std::size_t i = 0; i < originals.size(); ++i) {
    cells[i] = {name_for(originals[i]), originals[i]};
  }
  for (const Settings& rule : block.exclude) {
    for (const std::size_t i : combinations.matching(rule)) {
      cells.erase(i);
    }
  }
  // Every combination has the same axes.
  const auto is_new = [&](const Setting& s) {
    return originals.empty() || !has_axis(originals[0], s.first);
  };
  std::size_t next = originals.size();
  for (const Settings& entry : block.include) {
    Settings added;
    Settings rule;
    std::ranges::partition_copy(entry, std::back_inserter(added), std::back_inserter(rule), is_new);
    std::vector<std::size_t> joined = combinations.matching(rule);
    std::erase_if(joined, [&](std::size_t i) { return !cells.contains(i); });
    for (const std::size_t i : joined) {
      std::erase_if(cells[i].values, [&](const Setting& s) { return has_axis(added, s.first); });
      std::ranges::copy(added, std::back_inserter(cells[i].values));
    }
    if (joined.empty()) {
      cells[next++] = {name_for(entry), entry};
    }
  }
  return cells;
}

std::string identity_of(Settings values) {
  std::ranges::sort(values);
  std::string text;
  for (const auto& [key, value] : values) {
    text += fmt::format("{}={}\n", key, value);
  }
  return text;
}

}  // namespace

std::optional<std::string> Cell::value(std::string_view key) const {
  if (key == "cell") {
    return name;
  }
  const auto found = std::ranges::find(values, key, &Setting::first);
  return found != values.end() ? std::optional(found->second) : std::nullopt;
}

std::string Cell::fill(std::string_view text, const Strings& known_keys) const {
  return fill_placeholders(text, "matrix", [&](std::string_view key) {
    if (std::ranges::find(known_keys, key) == known_keys.end()) {
      throw Error(Exit::bad_input, fmt::format("the matrix has no '{}'", key),
                  suggest(key, known_keys));
    }
    return value(key).value_or("");
  });
}

std::vector<Cell> expand(const std::vector<MatrixBlock>& blocks) {
  check_limits(blocks);
  std::vector<Cell> cells;
  std::set<std::string> identities;
  std::map<std::string, int> uses;
  for (const MatrixBlock& block : blocks) {
    for (auto& [position, cell] : expand_block(block)) {
      if (identities.insert(identity_of(cell.values)).second) {
        ++uses[cell.name];
        cells.push_back(std::move(cell));
      }
    }
  }
  if (cells.empty() || cells.size() > limit::matrix_cells) {
    throw Error(Exit::bad_input, fmt::format("the matrix has {}", count_of(cells.size(), "cell")),
                fmt::format("it needs from 1 to {}", limit::matrix_cells));
  }
  for (Cell& cell : cells) {
    if (uses[cell.name] > 1 || cell.name.size() > longest_name) {
      cell.name = fmt::format("{}-{:.8}", cell.name.substr(0, longest_name - 9),
                              sha256_hex(identity_of(cell.values)));
    }
  }
  return cells;
}

Strings keys_of(const std::vector<Cell>& cells) {
  Strings keys = {"cell"};
  for (const Cell& cell : cells) {
    for (const auto& [key, value] : cell.values) {
      if (std::ranges::find(keys, key) == keys.end()) {
        keys.push_back(key);
      }
    }
  }
  return keys;
}

}  // namespace stackpin
