#include <fmt/core.h>

#include "formats/host_report.hpp"
#include "formats/matrix_lock.hpp"
#include "formats/readers.hpp"
#include "formats/stack_source.hpp"
#include "python/requirement.hpp"
#include "testing.hpp"
#include "util/limits.hpp"
#include "util/nesting.hpp"
#include "util/temporary.hpp"

namespace stackpin {
namespace {

constexpr const char* too_deep = "nest deeper than 64";
constexpr std::size_t past_any_stack = 200'000;

std::string repeated(std::string_view text, std::size_t count) {
  return join(Strings(count, std::string(text)), "");
}

std::string nested(std::string_view open, std::string_view inner, std::string_view close,
                   std::size_t depth) {
  return repeated(open, depth).append(inner) + repeated(close, depth);
}

void put(const TemporaryFolder& folder, const std::string& name, const std::string& text) {
  File::open_to_append(folder.path() / name).write(text);
}

TEST_CASE("deep JSON is refused before it is parsed") {
  const std::string deep = nested("[", "", "]", past_any_stack);
  CHECK_ERROR(read_cell_locks(R"({"schema": 1, "cells": {"a": )" + deep + "}}", "l"), too_deep);
  CHECK_ERROR(parse_host_report(R"({"schema": 1, "host": {"a": )" + deep + "}}", "h"), too_deep);
  CHECK_NOTHROW(require_shallow_json(nested("[", "", "]", limit::nesting)));
  CHECK_ERROR(require_shallow_json(nested("[", "", "]", limit::nesting + 1)), too_deep);
  CHECK_NOTHROW(require_shallow_json(R"(["\")" + repeated("[", 100) + "\"]"));
}

TEST_CASE("deep TOML is refused before it is parsed") {
  const std::string key = repeated("a.", past_any_stack) + "a";
  for (const std::string& text :
       {key + " = 1", "[" + key + "]", "a = " + nested("[", "", "]", past_any_stack),
        "a = " + nested("{a=", "1", "}", 100), "a = '\\'\n" + key + " = 1",
        "a = \"\"\"\"x\"\"\"\"\n" + key + " = 1", "# it's\n" + repeated("'a'.", 100) + "a = 1"}) {
    INFO(text.substr(0, 30));
    CHECK_ERROR(parse_stack_definitions(text, "s.toml", {}), too_deep);
  }
  const std::string marks = repeated("[.", 100);
  CHECK_NOTHROW(require_shallow_toml(fmt::format("a = '''\n'{0}'''  # {0}\nb = \"{0}\"\nc = [{1}]",
                                                 marks, repeated("3.10,", 100))));
}

TEST_CASE("a marker's parentheses have a limit") {
  const auto with_depth = [](std::size_t depth) {
    return Requirement::parse("a; " + nested("(", "os_name == 'posix'", ")", depth));
  };
  CHECK(with_depth(limit::nesting).name == "a");
  CHECK_ERROR(with_depth(past_any_stack), too_deep);
}

TEST_CASE("a chain of requirements files has a limit") {
  const TemporaryFolder folder;
  put(folder, "0.txt", "a\n");
  for (std::size_t i = 1; i <= limit::nesting + 1; ++i) {
    put(folder, fmt::format("{}.txt", i), fmt::format("-r {0}.txt\n-r {0}.txt\n", i - 1));
  }
  CHECK(read_project(folder.path() / "64.txt", {}, linux_amd64, "").requirements == Strings{"a"});
  CHECK_ERROR(read_project(folder.path() / "65.txt", {}, linux_amd64, ""), too_deep);
}

TEST_CASE("a project's groups cannot multiply without end") {
  const auto read = [](const std::string& entries, std::size_t depth) {
    const TemporaryFolder folder;
    std::string text = "[project]\nname = 'p'\n[dependency-groups]\ng0 = ['a']\n";
    for (std::size_t i = 1; i <= depth; ++i) {
      text += fmt::format("g{} = [{}]\n", i, replace_all(entries, "@", fmt::format("g{}", i - 1)));
    }
    put(folder, "pyproject.toml", text);
    return read_project(folder.path() / fmt::format("pyproject.toml[g{}]", depth), {}, linux_amd64,
                        "");
  };
  CHECK(read("{include-group = '@'}, 'p[@]'", 50).requirements == Strings{"a"});
  CHECK_ERROR(read("'p[@]'", 70), too_deep);
  CHECK_ERROR(read(R"('p[@]', "p[@]; extra != '@'")", 40), "over 10000 ways");
}

TEST_CASE("a matrix's lock cannot repeat a shared part in one cell") {
  CHECK_ERROR(
      read_cell_locks(
          R"({"schema": 1, "cells": {"a": {"packages": ["k", "k"]}}, "shared": {"k": {}}})", "l"),
      "l is not a valid lock: k is pinned twice");
}

TEST_CASE("an endless file is refused") {
  CHECK_ERROR(read_project("/dev/zero", {}, linux_amd64, ""), "over 16 MiB");
  CHECK_ERROR(StackSource::open("/dev/zero"), "over 16 MiB");
}

}  // namespace
}  // namespace stackpin
