#include "archive/path_pattern.hpp"

#include <algorithm>

#include "util/characters.hpp"

namespace stackpin {
namespace {

/// The next character, past any backslash before it.
std::optional<char32_t> take_literal(std::string_view& text) {
  text.remove_prefix(text.starts_with('\\') ? 1 : 0);
  return text.empty() ? std::nullopt : std::optional(take_character(text));
}

bool take_prefix(std::string_view& text, std::string_view prefix) {
  const bool is_there = text.starts_with(prefix);
  text.remove_prefix(is_there ? prefix.size() : 0);
  return is_there;
}

}  // namespace

bool PathPattern::Step::takes(char32_t character) const {
  return is_negated != std::ranges::any_of(ranges, [&](const auto& range) {
           return range.first <= character && character <= range.second;
         });
}

std::optional<PathPattern> PathPattern::parse(std::string_view text) {
  PathPattern pattern;
  while (!text.empty()) {
    if (take_prefix(text, "**")) {
      pattern.add_double_star(text);
    } else if (take_prefix(text, "*")) {
      pattern.m_steps.push_back({{{'/', '/'}}, true, true});
    } else if (take_prefix(text, "?")) {
      pattern.m_steps.push_back({{{'/', '/'}}, true});
    } else if (take_prefix(text, "[")) {
      if (!pattern.add_set(text)) {
        return std::nullopt;
      }
    } else if (const auto character = take_literal(text)) {
      pattern.m_steps.push_back({{{*character, *character}}});
    } else {
      return std::nullopt;
    }
  }
  return pattern;
}

bool PathPattern::add_set(std::string_view& text) {
  Step step = {.is_negated = take_prefix(text, "^")};
  while (!take_prefix(text, "]")) {
    const auto first = take_literal(text);
    const auto last = take_prefix(text, "-") ? take_literal(text) : first;
    if (!first || !last) {
      return false;
    }
    step.ranges.emplace_back(*first, *last);
  }
  m_steps.push_back(step);
  return !step.ranges.empty();
}

void PathPattern::add_double_star(std::string_view& text) {
  const bool has_slash = take_prefix(text, "/");
  // Docker reads **.log as that ending at any depth, though a/**.log as a/**/.log.
  const bool is_before_ending =
      m_steps.empty() && !has_slash && text.find_first_of("*?[]\\") == std::string_view::npos;
  const Step anything = {.is_negated = true, .repeats = true};
  if (text.empty() || is_before_ending) {
    m_steps.push_back(anything);
    return;
  }
  // Nothing, or any text that ends in a slash.
  m_steps.push_back({.repeats = true, .optional_steps = 2});
  m_steps.push_back(anything);
  m_steps.push_back({{{'/', '/'}}});
}

void PathPattern::reach(std::size_t place, Places& places) const {
  const auto add = [&](std::size_t each) {
    if (std::ranges::find(places, each) == places.end()) {
      places.push_back(each);
    }
  };
  std::size_t seen = places.size();
  for (add(place); seen < places.size(); ++seen) {
    if (const std::size_t at = places[seen]; at < m_steps.size() && m_steps[at].repeats) {
      add(at + 1);
      add(at + 1 + m_steps[at].optional_steps);
    }
  }
}

PathPattern::Places PathPattern::start() const {
  Places places;
  reach(0, places);
  return places;
}

void PathPattern::advance(const Places& from, char32_t character, Places& to) const {
  to.clear();
  for (const std::size_t place : from) {
    if (place < m_steps.size() && m_steps[place].takes(character)) {
      reach(m_steps[place].repeats ? place : place + 1, to);
    }
  }
}

bool PathPattern::covers(std::string_view path) const {
  Places places = start();
  for (Places next; !path.empty() && !places.empty();) {
    advance(places, take_character(path), next);
    places.swap(next);
    if ((path.empty() || path.starts_with('/')) && std::ranges::count(places, m_steps.size()) > 0) {
      return true;
    }
  }
  return false;
}

bool PathPattern::may_match_below(std::string_view folder) const {
  Places places = start();
  Places next;
  while (!folder.empty()) {
    advance(places, take_character(folder), next);
    places.swap(next);
  }
  advance(places, '/', next);
  return !next.empty();
}

}  // namespace stackpin
