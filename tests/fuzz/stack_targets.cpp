// Requirements, other tools' projects, stack files and locks.

#include <sstream>

#include "audit/audit.hpp"
#include "formats/lock_format.hpp"
#include "formats/matrix_lock.hpp"
#include "formats/package_list.hpp"
#include "formats/readers.hpp"
#include "formats/stack_file.hpp"
#include "formats/starter.hpp"
#include "python/marker.hpp"
#include "python/requirement.hpp"
#include "sandbox.hpp"
#include "target.hpp"
#include "util/characters.hpp"
#include "util/process.hpp"
#include "util/sha256.hpp"
#include "util/toml_reader.hpp"

namespace stackpin::fuzz {
namespace {

StackDefinition open_parent(const std::string& /*reference*/) {
  static const StackDefinition parent = parse_stack_definitions(R"(
name = "parent"
python = "3.13"
base = "bootstrap:trixie"
packages = ["jax[cuda12]==0.6.2", "tool @ ./tool"]
image = { env = { PATH = "/parent" }, cmd = ["python"] }
)",
                                                                sandbox() / "parent.toml", {})[0];
  return parent;
}

std::vector<StackDefinition> read_stack(const std::string& text) {
  return parse_stack_definitions(text, sandbox() / "stack.toml", open_parent);
}

void requirement(const std::string& text) {
  const std::string normal = Requirement::parse(text).str();
  must_accept([&] { require(Requirement::parse(normal).str() == normal); });
}

void marker(const std::string& text) {
  const MarkerValues values = {{3, 12}, "x86_64", {"gpu"}, {"dev"}};
  const auto left = reduce_marker(text, values);
  must_accept([&] { require(!left || reduce_marker(*left, values) == left); });
}

/// `init` makes a stack file of what was read, which must ask for the same.
void check_starter(const std::string& argument) {
  const Project project = without_pins(read_project(argument, {}, linux_amd64, sandbox()));
  must_accept([&] {
    const Strings packages = read_stack(starter_stack_file("demo", project)).at(0).stack.packages;
    require(std::set(packages.begin(), packages.end()) ==
            std::set(project.requirements.begin(), project.requirements.end()));
  });
}

void requirements_file(const std::string& input) {
  const Strings parts = parts_of(input, 2);
  put("more.txt", parts[1]);
  put("pyproject.toml", "[project]\nname = 'demo'\n");
  check_starter(put("requirements.txt", parts[0]));
}

void pyproject(const std::string& text) {
  check_starter(put("pyproject.toml", text).string() + "[gpu,dev]");
}

/// The input is the file, the pyproject.toml beside it, and what uv answers.
Parser project_file(const char* name, const char* brackets) {
  return [=](const std::string& input) {
    const Strings parts = parts_of(input, 3);
    put("pyproject.toml", parts[1]);
    put_program("uv");
    answer_programs_with(
        [&](const Command& /*command*/) { return ProcessResult{.out = parts[2]}; });
    check_starter(put(name, parts[0]).string() + brackets);
  };
}

/// An edit leaves TOML in which all but `packages` is as it was.
void package_list(const std::string& input) {
  const std::string text = decode_text(input);
  const std::string added = with_package(text, "stack.toml", Requirement::parse("zz-new>=1"));
  const auto rest_of = [](const std::string& edited) {
    toml::table table = TomlReader(edited, "stack.toml").root();
    table.erase("packages");
    table.erase("source");
    return (std::ostringstream() << table).str();
  };
  must_accept([&] {
    require(rest_of(added) == rest_of(text));
    require(rest_of(without_package(added, "stack.toml", "zz-new")) == rest_of(text));
  });
}

/// The least that a lock of this stack holds.
Lock lock_of(const Stack& stack) {
  Lock lock = {.stack = stack, .glibc = {2, 41}};
  if (stack.bootstrap_suite()) {
    lock.system = {{"libc6", {"2.41"}}};
  }
  if (stack.fabric) {
    lock.fabric = FabricPlugin{.sha256 = sha256_hex("")};
  }
  if (!stack.extends.empty()) {
    lock.parent.emplace();
  }
  return lock;
}

/// A stack that drifts from its own lock could never be built.
void stack_file(const std::string& input) {
  const Strings parts = parts_of(input, 2);
  put("more.txt", parts[1]);
  const std::vector<StackDefinition> cells = read_stack(decode_text(parts[0]));
  std::set<std::string> names;
  for (const StackDefinition& definition : cells) {
    require(names.insert(definition.cell.name).second);
  }
  require(!cells.empty());
  const Stack& stack = cells.back().stack;
  must_accept([&] {
    LockFile file = {stack, {lock_of(stack.for_platform(stack.platform))}};
    for (const Platform& platform : stack.more_platforms) {
      file.platforms.push_back(lock_of(stack.for_platform(platform)));
    }
    const std::string text = format_cell_locks({{"", file}});
    require(drift(read_cell_locks(text, sandbox() / "stack.lock.json").at(""), stack).empty());
  });
}

void lock_file(const std::string& text) {
  const CellLocks locks = read_cell_locks(text, "stack.lock.json");
  must_accept([&] {
    const std::string written = format_cell_locks(locks);
    const CellLocks again = read_cell_locks(written, "stack.lock.json");
    require(format_cell_locks(again) == written);
    for (const auto& [name, lock] : again) {
      require(!lock.edited);
    }
  });
  // The facts in a lock are text that only an audit reads.
  for (const auto& [name, lock] : locks) {
    audit_packages(lock.first().packages, {}, AuditTarget::of(lock.first()));
  }
}

}  // namespace

Parsers requirement_parsers() {
  return {{"requirement", requirement},
          {"marker", marker},
          {"file", requirements_file},
          {"pyproject", pyproject}};
}

Parsers project_parsers() {
  return {{"uv", project_file("uv.lock", "[gpu]")},
          {"pylock", project_file("pylock.toml", "[gpu]")},
          {"poetry", project_file("poetry.lock", "[gpu]")},
          {"pixi", project_file("pixi.lock", "")},
          {"conda", project_file("environment.yml", "")}};
}

Parsers stack_parsers() {
  return {{"stack", stack_file}, {"package-list", package_list}};
}

Parsers lock_parsers() {
  return {{"lock", lock_file}};
}

}  // namespace stackpin::fuzz
