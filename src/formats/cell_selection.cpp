#include "formats/cell_selection.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "util/error.hpp"
#include "util/limits.hpp"
#include "util/spelling.hpp"

namespace stackpin {
namespace {

using Setting = Settings::value_type;

std::pair<std::size_t, std::size_t> parse_shard(const std::string& text) {
  const Strings parts = split(text, '/');
  const std::uint64_t number = parse_unsigned(parts.at(0)).value_or(0);
  const std::uint64_t count = parts.size() == 2 ? parse_unsigned(parts[1]).value_or(0) : 0;
  if (number == 0 || number > count || count > limit::matrix_cells) {
    throw Error(Exit::bad_input, fmt::format("'{}' is not a shard", text),
                "write one from 1/N to N/N, such as 2/4");
  }
  return {number, count};
}

/// A filter that no cell could pass is a typo, even where another lets some through.
Setting parse_filter(const std::string& text, const std::vector<Cell>& cells) {
  const std::size_t equals = text.find('=');
  Setting filter = equals == std::string::npos
                       ? Setting("cell", text)
                       : Setting(text.substr(0, equals), text.substr(equals + 1));
  std::set<std::string> values;
  for (const Cell& cell : cells) {
    if (const auto value = cell.value(filter.first)) {
      values.insert(*value);
    }
  }
  if (values.empty()) {
    throw Error(Exit::bad_input, fmt::format("the matrix has no '{}'", filter.first),
                suggest(filter.first, keys_of(cells)));
  }
  if (!values.contains(filter.second)) {
    const Strings known(values.begin(), values.end());
    throw Error(Exit::bad_input, fmt::format("no cell matches '{}'", text),
                suggest(filter.second, known, "there are: " + join_some(known, 8)));
  }
  return filter;
}

}  // namespace

std::vector<std::size_t> CellChoice::apply(const std::vector<Cell>& cells) const {
  std::map<std::string, std::set<std::optional<std::string>>> wanted;
  for (const std::string& text : filters) {
    const auto [key, value] = parse_filter(text, cells);
    wanted[key].insert(value);
  }
  std::vector<std::size_t> chosen;
  for (std::size_t i = 0; i < cells.size(); ++i) {
    if (std::ranges::all_of(wanted, [&](const auto& entry) {
          return entry.second.contains(cells[i].value(entry.first));
        })) {
      chosen.push_back(i);
    }
  }
  if (chosen.empty()) {
    throw Error(Exit::bad_input, "no cell matches all of: " + join(filters, ", "),
                "`stackpin matrix` lists the cells");
  }
  const auto [number, count] = parse_shard(shard.value_or("1/1"));
  if (count > chosen.size()) {
    throw Error(Exit::bad_input,
                fmt::format("{} cannot fill {} shards", count_of(chosen.size(), "cell"), count),
                "use fewer: a shard that ran nothing would prove nothing");
  }
  const auto start_of = [&, parts = count](std::size_t index) {
    return chosen.begin() + static_cast<std::ptrdiff_t>(chosen.size() * index / parts);
  };
  return {start_of(number - 1), start_of(number)};
}

std::vector<StackSource> select_cells(std::vector<StackSource> all, const CellChoice& choice) {
  std::vector<Cell> cells;
  std::ranges::transform(all, std::back_inserter(cells), &StackSource::cell);
  std::vector<StackSource> chosen;
  for (const std::size_t i : choice.apply(cells)) {
    chosen.push_back(std::move(all[i]));
  }
  return chosen;
}

}  // namespace stackpin
