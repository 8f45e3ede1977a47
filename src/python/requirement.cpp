#include "python/requirement.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "python/marker.hpp"
#include "python/wheel_name.hpp"
#include "util/error.hpp"
#include "util/version.hpp"

namespace stackpin {
namespace {

bool is_name(std::string_view text) {
  return is_word(text, "-_.") && is_alphanumeric(text.front()) && is_alphanumeric(text.back());
}

std::string parse_specifier(std::string_view text) {
  static const Strings operators = {"==", ">=", "<=", "!=", "~=", "<", ">", "==="};
  if (text.starts_with('=') && !text.starts_with("==") &&
      text.find_first_of("\"{") != std::string_view::npos) {
    throw Error(Exit::bad_input, "it is a line of a TOML file, such as Poetry's or a stack file",
                "write one such as torch>=2.0.1,<3; a stack file's name ends in .toml");
  }
  const std::size_t version_start = std::min(text.find_first_not_of("=<>!~^"), text.size());
  const std::string op(text.substr(0, version_start));
  const std::string_view version = trim(text.substr(version_start));
  const std::string_view digits = version.substr(version.starts_with('v') ? 1 : 0);
  if (!is_word(version, ".*+!_-") || (op != "===" && (digits.empty() || !is_digit(digits[0])))) {
    throw Error(Exit::bad_input, fmt::format("'{}' is not a version specifier", text),
                "write one such as ==2.1.0, ==2.1.* or >=2.0,<3");
  }
  if (std::ranges::find(operators, op) == operators.end()) {
    const std::string reversed(op.rbegin(), op.rend());
    const bool is_swapped = std::ranges::find(operators, reversed) != operators.end();
    std::string meant = (is_swapped ? reversed : "==") + std::string(version);
    // Poetry's ^2.0.1 and ~2.0.1 each allow a range.
    if (const Version floor = Version::parse_prefix(digits).value_or(Version());
        op == "^" || op == "~") {
      const Version ceiling = op == "^" && floor.part(0) > 0
                                  ? Version{floor.part(0) + 1}
                                  : Version{floor.part(0), floor.part(1) + 1};
      meant = fmt::format(">={},<{}", version, ceiling.str());
    }
    throw Error(Exit::bad_input, fmt::format("'{}' has no valid comparison operator", text),
                fmt::format("did you mean '{}'?", meant));
  }
  const bool is_series = version.ends_with(".*");
  if (version.ends_with(".x") || (is_series && op != "==" && op != "!=") ||
      (op == "~=" && !contains(version, "."))) {
    throw Error(Exit::bad_input, fmt::format("'{}' is not a version specifier", text),
                fmt::format("did you mean '=={0}.*' or '>={0}'?",
                            Version::parse_prefix(digits).value_or(Version()).str()));
  }
  return op + std::string(version);
}

Strings parse_extras(std::string_view text) {
  Strings extras;
  for (const std::string& piece : split_words(text, ",")) {
    // jax["cuda12"] is common, because a shell strips the quotes.
    const Strings words = split_words(piece, " \t\"'");
    if (words.size() != 1 || !is_name(words[0])) {
      throw Error(Exit::bad_input, fmt::format("'{}' is not the name of an extra", piece),
                  "write extras with commas between them: jax[cuda12,k8s]");
    }
    extras.push_back(normalize_name(words[0]));
  }
  std::ranges::sort(extras);
  return extras;
}

void refuse_unsupported(std::string_view text) {
  if (text.starts_with('-')) {
    throw Error(Exit::bad_input, "this is an option of pip, not a requirement",
                "an index goes under `indexes`, or in your pip or uv settings");
  }
  if (std::ranges::any_of(text, [](char c) { return (c < ' ' || c > '~') && c != '\t'; })) {
    throw Error(Exit::bad_input, "it holds a line break or a character that is not ASCII",
                "retype it; pasted text often has curly quotes or no-break spaces");
  }
}

/// Takes the source from the end of `text`, and gives what is left: a name, and any extras.
std::string split_off_source(std::string_view text, Requirement& requirement) {
  const std::size_t end_of_name = text.find_first_of("@/:");
  if (end_of_name != std::string_view::npos && text[end_of_name] == '@' &&
      !text.starts_with("git@")) {
    requirement.source = Source::parse(trim(text.substr(end_of_name + 1)));
    return std::string(trim(text.substr(0, end_of_name)));
  }
  if (!contains(text, "/") && !text.starts_with('.') && !text.ends_with(".whl") &&
      !text.ends_with(".tar.gz") && !text.ends_with(".zip")) {
    return std::string(text);
  }
  const Source& source = requirement.source.emplace(Source::parse(trim(text)));
  const std::string address = percent_decode(source.address());
  if (const auto wheel = WheelName::parse(address.substr(address.rfind('/') + 1))) {
    return wheel->name;
  }
  if (source.option("egg").empty()) {
    throw Error(Exit::bad_input, "it does not say which package that is",
                fmt::format("put the name first: NAME @ {}", source.location),
                Error::Kind::unnamed_source);
  }
  return source.option("egg");
}

Requirement parse_requirement(std::string_view text) {
  refuse_unsupported(text);
  Requirement requirement;
  if (const std::size_t semicolon = text.find(';'); semicolon != std::string_view::npos) {
    const std::string_view marker = trim(text.substr(semicolon + 1));
    requirement.marker = marker.empty() ? "" : parse_marker(marker);
    text = text.substr(0, semicolon);
  }

  const std::string head = split_off_source(trim(text), requirement);
  text = head;
  if (contains(text, "$") || contains(text, "{{")) {
    throw Error(Exit::bad_input, "it holds a variable, which stackpin does not fill in",
                "write its value there, so that the pins follow from the file alone");
  }
  const std::string_view name = text.substr(0, text.find_first_of(" \t[(=<>!~^,"));
  if (!is_name(name)) {
    throw Error(Exit::bad_input, "it does not start with a package name",
                "write a requirement such as jax[cuda12]>=0.6");
  }
  requirement.name = normalize_name(name);
  text = trim(text.substr(name.size()));

  if (text.starts_with('[')) {
    const std::size_t close = text.find(']');
    if (close == std::string_view::npos) {
      throw Error(Exit::bad_input, "the [ is never closed", "add a ] after the extras");
    }
    requirement.extras = parse_extras(text.substr(1, close - 1));
    text = trim(text.substr(close + 1));
  }
  if (text.starts_with('(') && text.ends_with(')')) {
    text = text.substr(1, text.size() - 2);
  }
  requirement.specifiers = parse_specifiers(text);
  if (requirement.source && !requirement.specifiers.empty()) {
    throw Error(Exit::bad_input, "it has both a version and a source", "leave out the version");
  }
  return requirement;
}

}  // namespace

std::string normalize_name(std::string_view name) {
  return join(split_words(lowercase(name), "-_."), "-");
}

std::string parse_specifiers(std::string_view text) {
  Strings specifiers;
  for (const std::string& piece : split_words(trim(text), ",")) {
    specifiers.push_back(parse_specifier(trim(piece)));
  }
  return join(specifiers, ",");
}

Requirement Requirement::parse(std::string_view text) {
  try {
    return parse_requirement(trim(text));
  } catch (const Error& error) {
    throw error.at(fmt::format("bad requirement '{:.300}'", without_credentials(trim(text))));
  }
}

std::string parse_constraint(std::string_view text) {
  Requirement constraint = Requirement::parse(text);
  if (constraint.source) {
    throw Error(Exit::bad_input,
                fmt::format("the constraint on {} names a source", constraint.name),
                "list it as a requirement");
  }
  constraint.extras.clear();
  return constraint.str();
}

std::string Requirement::str() const {
  return name + (extras.empty() ? "" : "[" + join(extras, ",") + "]") + specifiers +
         (source ? " @ " + source->location + (marker.empty() ? "" : " ") : "") +
         (marker.empty() ? "" : "; " + marker);
}

}  // namespace stackpin
