#include "target.hpp"

#include <cstdio>
#include <cstdlib>

#include "sandbox.hpp"
#include "util/error.hpp"
#include "util/file.hpp"
#include "util/text.hpp"

namespace stackpin::fuzz {

const std::map<std::string, Parsers>& targets() {
  static const std::map<std::string, Parsers> all = {{"archive", archive_parsers()},
                                                     {"cluster", cluster_parsers()},
                                                     {"commands", command_parsers()},
                                                     {"elf", elf_parsers()},
                                                     {"gpu-code", gpu_code_parsers()},
                                                     {"image", image_parsers()},
                                                     {"lock", lock_parsers()},
                                                     {"probe", probe_parsers()},
                                                     {"projects", project_parsers()},
                                                     {"registry", registry_parsers()},
                                                     {"requirements", requirement_parsers()},
                                                     {"servers", server_parsers()},
                                                     {"settings", settings_parsers()},
                                                     {"stack", stack_parsers()},
                                                     {"tools", tool_parsers()},
                                                     {"wheel", wheel_parsers()},
                                                     {"words", word_parsers()}};
  return all;
}

std::string feed(const Parsers& target, std::string_view input) {
  const std::size_t end = input.find('\n');
  const auto parser = target.find(std::string(input.substr(0, end)));
  if (end == std::string_view::npos || parser == target.end()) {
    return "";
  }
  const Confinement confinement;
  try {
    parser->second(std::string(input.substr(end + 1)));
  } catch (const Error& error) {
    std::fprintf(stderr, "refused: %s\n", error.what());
    require(error.status() != Exit::yes);
    return "";
  } catch (const fs::filesystem_error& error) {
    // main() makes bad input of this one.
    require(error.code() == std::errc::filename_too_long);
    return "";
  }
  return parser->first;
}

void require(bool holds, std::source_location place) {
  if (!holds) {
    std::fprintf(stderr, "%s:%u: this does not hold\n", place.file_name(), place.line());
    std::abort();
  }
}

void refuse_unless(bool accepted) {
  if (!accepted) {
    throw Error(Exit::bad_input, "refused");
  }
}

void must_accept(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    std::fprintf(stderr, "wrongly refused: %s\n", error.what());
    std::abort();
  }
}

Strings parts_of(std::string_view input, std::size_t count) {
  Strings parts = split(input, '\f');
  parts.resize(count);
  return parts;
}

}  // namespace stackpin::fuzz
