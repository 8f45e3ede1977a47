#include "formats/listing.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "util/error.hpp"
#include "util/glob.hpp"
#include "util/text.hpp"

namespace stackpin {
namespace {

bool is_heading(const Strings& words) {
  static const Strings openings = {"Package Version ",
                                   "Name Version Build ",
                                   "List of packages in environment: ",
                                   "──",
                                   "[notice] ",
                                   "Using Python ",
                                   "Versions of relevant libraries: ",
                                   "[conda] Could not collect ",
                                   "[conda] No relevant packages "};
  const std::string line = join(words, " ") + " ";
  // uv's "Resolved 12 packages in 3ms".
  const bool is_tally = words.size() == 5 && parse_unsigned(words[1]) &&
                        words[2].starts_with("package") && words[3] == "in";
  return is_tally || line.find_first_not_of("- ") == std::string::npos ||
         std::ranges::any_of(openings, [&](const std::string& o) { return line.starts_with(o); });
}

void refuse_what_is_no_listing(std::string_view line, const Strings& words) {
  static const Strings environment_keys = {"name:", "channels:", "dependencies:"};
  if (std::ranges::count(environment_keys, words[0]) > 0) {
    throw Error(Exit::bad_input, "this is a conda environment file, not a list of requirements",
                "save it as environment.yml, and name that file");
  }
  if (matches("[a-z]*::[a-z_]*", words[0]) && !contains(words[0], "@")) {
    throw Error(Exit::bad_input, "this names a package of a conda channel, not a requirement",
                "a stack file takes conda-forge's packages under `conda`");
  }
  if (words[0] == "@EXPLICIT") {
    throw Error(Exit::bad_input,
                "this is conda's list of its own files, not a list of requirements",
                "give what `pip list --format=freeze` prints in that environment");
  }
  if (matches_any({"{*", "[[]*", "version = *", "lock-version = *"}, std::string(line))) {
    throw Error(Exit::bad_input, "this is JSON or TOML, not a list of requirements",
                "a lock's name ends in .json, and a stack file's in .toml; another tool's file "
                "is known by its usual name, such as uv.lock");
  }
  if (contains(line, "pip install ") || contains(line, "pip3 install ")) {
    throw Error(Exit::bad_input, "this is a command, not a requirement",
                "put each package, and each option, on a line of its own");
  }
  if (words[0] == "-") {
    throw Error(Exit::bad_input, "the dash may be a list's bullet, or uv's mark for a removal",
                "remove the dash, or the line");
  }
}

/// `conda list --export` prints NAME=VERSION=BUILD, which this gives as the row of a plain listing.
Strings columns_of(std::string_view line) {
  Strings fields = split(replace_all(line, "==", "="), '=');
  const auto is_plain = [](const std::string& field) { return is_word(field, "-_.+!"); };
  if (fields.size() != 3 || !std::ranges::all_of(fields, is_plain)) {
    return split_words(line);
  }
  if (fields[2] == "pypi_0") {
    fields.emplace_back("pypi");
  }
  return fields;
}

}  // namespace

void Listing::notice(std::string_view line) {
  has_additions |= line.starts_with("+ ");
  has_build_column |= join(split_words(line), " ").starts_with("Package Version Build");
}

std::string from_listing(std::string_view line, const Listing& listing) {
  if (is_heading(split_words(line)) || (listing.has_additions && line.starts_with("- "))) {
    return "";
  }
  for (const std::string_view mark : {"[pip3] ", "[pip] ", "[conda] ", "+ ", "~ "}) {
    line.remove_prefix(line.starts_with(mark) ? mark.size() : 0);
  }
  const Strings columns = columns_of(line);
  if (columns.empty()) {
    return "";
  }
  refuse_what_is_no_listing(line, columns);
  // conda's own first rows have names such as _libgcc_mutex.
  if (columns.size() < 2 || !is_word(columns[0], "-_.") || line.find_first_of("-.") == 0 ||
      !is_digit(columns[1][0]) || line.find_first_of(";,<>") != std::string_view::npos) {
    return std::string(line);
  }
  const bool has_build_tag =
      listing.has_build_column && columns.size() == 3 && is_digit(columns[2][0]);
  if (columns.size() > 2 && columns.back() != "pypi" && !has_build_tag) {
    throw Error(Exit::bad_input,
                fmt::format("by this row, {} came from conda or a folder, not from a Python index",
                            columns[0]),
                "give what `pip list --format=freeze` prints; a stack file takes conda's packages "
                "under `conda`");
  }
  return columns[0] + "==" + columns[1];
}

}  // namespace stackpin
