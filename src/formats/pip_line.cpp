#include "formats/pip_line.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "util/error.hpp"
#include "util/spelling.hpp"

namespace stackpin {
namespace {

using Kind = PipOption::Kind;

enum class Takes : std::uint8_t { nothing, word, path };

struct Meaning {
  Kind kind;
  Takes takes;
};

const std::map<std::string, Meaning>& meanings() {
  static const auto by_name = [] {
    std::map<std::string, Meaning> all;
    const auto add = [&](Kind kind, Takes takes, std::string_view names) {
      for (const std::string& name : split_words(names)) {
        all.emplace(name, Meaning{kind, takes});
      }
    };
    add(Kind::main_index, Takes::word, "-i --index-url --pypi-url --default-index");
    add(Kind::extra_index, Takes::word, "--extra-index-url --index");
    add(Kind::find_links, Takes::word, "-f --find-links");
    add(Kind::requirements, Takes::path, "-r --requirement");
    add(Kind::constraints, Takes::path, "-c --constraint");
    add(Kind::editable, Takes::path, "-e --editable");
    add(Kind::torch_backend, Takes::word, "--torch-backend");
    add(Kind::prereleases, Takes::nothing, "--pre");
    add(Kind::prereleases, Takes::word, "--prerelease --all-releases");
    add(Kind::hashes, Takes::word, "--hash");
    add(Kind::hashes, Takes::nothing, "--require-hashes");
    add(Kind::other, Takes::word,
        "--trusted-host --no-binary --only-binary --only-final --use-feature --index-strategy");
    add(Kind::other, Takes::path, "-C --config-settings --global-option --install-option");
    add(Kind::other, Takes::nothing,
        "--no-index --prefer-binary --no-build-isolation --no-deps --no-cache-dir -U --upgrade");
    return all;
  }();
  return by_name;
}

/// As in pip, the start of a name will do where only one has it.
Meaning meaning_of(const std::string& name) {
  Strings names;
  Strings longer;
  for (const auto& [known, meaning] : meanings()) {
    if (known == name) {
      return meaning;
    }
    names.push_back(known);
    if (known.starts_with(name)) {
      longer.push_back(known);
    }
  }
  if (longer.size() == 1) {
    return meanings().at(longer[0]);
  }
  throw Error(Exit::bad_input, fmt::format("a requirements file has no option '{}'", name),
              suggest(name, names, "remove it"));
}

/// Without the quotes that a shell would have taken off.
std::string unquoted(std::string_view text) {
  const bool is_quoted = text.size() >= 2 && (text[0] == '"' || text[0] == '\'') &&
                         text.find(text[0], 1) == text.size() - 1;
  return std::string(is_quoted ? text.substr(1, text.size() - 2) : text);
}

/// `text` is an option and all up to the next one.
PipOption parse_option(std::string_view text) {
  const std::string name(text.substr(0, text.starts_with("--") ? text.find_first_of(" =:") : 2));
  const std::string_view rest = trim(text.substr(name.size()));
  const std::string value = unquoted(trim(rest.substr(rest.starts_with('=') ? 1 : 0)));
  const auto [kind, takes] = meaning_of(name);
  if (value.empty() && takes != Takes::nothing) {
    throw Error(Exit::bad_input, name + " has no value", "put it after the option, on one line");
  }
  if ((takes == Takes::nothing && !value.empty()) ||
      (takes == Takes::word && contains(value, " "))) {
    throw Error(Exit::bad_input, fmt::format("more follows {} than it takes", name),
                "put each requirement on a line of its own, after a line with no \\ at its end");
  }
  return {kind, name, value};
}

}  // namespace

PipLine PipLine::parse(std::string_view text) {
  Strings pieces(1);
  for (const std::string& word : split_words(text)) {
    if (word.starts_with('-')) {
      pieces.push_back(word);
    } else {
      pieces.back().append(pieces.back().empty() ? "" : " ").append(word);
    }
  }
  PipLine line = {unquoted(pieces[0])};
  std::transform(pieces.begin() + 1, pieces.end(), std::back_inserter(line.options), parse_option);
  return line;
}

}  // namespace stackpin
