// Requirements, stack files and locks.

#include "audit/audit.hpp"
#include "formats/lock_format.hpp"
#include "formats/matrix_lock.hpp"
#include "formats/requirements_file.hpp"
#include "formats/stack_file.hpp"
#include "formats/starter.hpp"
#include "python/requirement.hpp"
#include "sandbox.hpp"
#include "target.hpp"
#include "util/characters.hpp"
#include "util/sha256.hpp"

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

/// `init` makes a stack file of what was read, which must ask for the same.
void check_starter(const RequirementsFile& file) {
  // It may refuse requires-python, which is read no sooner.
  static_cast<void>(file.python());
  must_accept([&] {
    const Strings packages = read_stack(starter_stack_file("demo", file)).at(0).stack.packages;
    require(std::set(packages.begin(), packages.end()) ==
            std::set(file.requirements.begin(), file.requirements.end()));
  });
}

void requirements_file(const std::string& input) {
  const Strings parts = parts_of(input, 2);
  put("more.txt", parts[1]);
  put("pyproject.toml", "[project]\nname = 'demo'\n");
  check_starter(read_requirements_file(put("requirements.txt", parts[0]), sandbox()));
}

void pyproject(const std::string& text) {
  const fs::path path = put("pyproject.toml", text);
  check_starter(read_requirements_file(path.string() + "[gpu,dev]", sandbox()));
}

/// The least that a lock of this stack holds.
Lock lock_of(const Stack& stack) {
  Lock lock = {.stack = stack, .glibc = {2, 41}};
  if (stack.bootstrap_suite()) {
    lock.system = {{"libc6", "2.41"}};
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
  return {{"requirement", requirement}, {"file", requirements_file}, {"pyproject", pyproject}};
}

Parsers stack_parsers() {
  return {{"stack", stack_file}};
}

Parsers lock_parsers() {
  return {{"lock", lock_file}};
}

}  // namespace stackpin::fuzz
