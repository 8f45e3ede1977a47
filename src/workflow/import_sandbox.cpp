#include "workflow/import_sandbox.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "audit/package_set.hpp"
#include "audit/scanner.hpp"
#include "base/base_image.hpp"
#include "fetch/fetch.hpp"
#include "model/base_reference.hpp"
#include "native/native_pins.hpp"
#include "oci/file_tree.hpp"
#include "resolve/system_mender.hpp"
#include "workflow/build_image.hpp"

namespace stackpin {
namespace {

Engine engine_for_imports(const Context& context) {
  try {
    return Engine::find(context.engine);
  } catch (const Error& error) {
    if (error.status() != Exit::undetermined) {
      throw;
    }
    throw error.at("--imports runs packages' code only in a container")
        .with_hint("install or start Docker or Podman, or leave out --imports");
  }
}

/// Debian's listing takes long to get, and seldom changes.
std::chrono::system_clock::time_point an_hour_ago() {
  return std::chrono::system_clock::now() - std::chrono::hours(1);
}

/// The same wheels on a Debian that has their Python, or else with conda-forge's.
Lock on_a_plain_base(const Lock& lock, const Context& context) {
  Stack stack = {.name = "imports",
                 .python = lock.stack.python,
                 .base = "bootstrap:trixie",
                 .platform = lock.stack.platform,
                 .sources = lock.stack.sources,
                 .system = lock.stack.system,
                 .conda = lock.stack.conda,
                 .indexes = lock.stack.indexes,
                 .folder = lock.stack.folder};
  for (const auto& [suite, python] : bootstrap_suites()) {
    if (python == stack.python) {
      stack.base = "bootstrap:" + suite;
    }
  }
  Lock based = pin_native_dependencies(stack, {}, {}, {.reuse_since = an_hour_ago()}, context);
  based.packages = lock.packages;
  return based;
}

/// An environment may be made in a project's folder or a home, so only its own parts are shown.
std::set<fs::path> paths_that_run(const fs::path& environment) {
  std::set<fs::path> prefixes = {"/", environment};
  // Each link on the way to the real Python must be there too.
  for (fs::path python = environment / "bin/python3";
       fs::exists(python) && fs::is_symlink(python);) {
    python = (python.parent_path() / fs::read_symlink(python)).lexically_normal();
    prefixes.insert(python.parent_path().parent_path());
  }
  std::set<fs::path> paths = {"/usr", "/sbin", "/etc/alternatives", "/etc/ld.so.cache",
                              "/etc/os-release"};
  for (const fs::path& prefix : prefixes) {
    for (const char* part : {"bin", "include", "lib", "lib64", "pyvenv.cfg", "targets"}) {
      paths.insert(prefix / part);
    }
    // In ~/.local, `share` is the user's.
    if (prefix.filename() != ".local") {
      paths.insert(prefix / "share");
    }
  }
  std::erase_if(paths, [](const fs::path& path) {
    return !fs::exists(path) || path.string().starts_with("/usr/");
  });
  return paths;
}

}  // namespace

bool names_no_base(const Lock& lock) {
  return lock.stack.base == "python" && !lock.base;
}

ImportSandbox::ImportSandbox(const Context& context)
    : m_context(context.with_findings(m_of_building)), m_engine(engine_for_imports(context)) {}

Subject ImportSandbox::load(const Image& image) {
  // The last image goes only now, so that the engine still had the layers that they share.
  m_image = std::make_unique<TemporaryImage>(m_engine, image, m_context.cache());
  return Subject::image(m_image->name(), m_engine.name());
}

Lock ImportSandbox::with_needed_system(Lock lock) {
  if (!lock.stack.bootstrap_suite()) {
    return lock;
  }
  const Cache& cache = m_context.cache();
  const Scanner scanner = {cache, m_context.timings, locator_of(lock, cache)};
  const std::vector<PackageFacts> facts = scanner.scan(lock.packages);
  const Lock kept = lock;
  lock.system = lock.bare_system();
  lock.added_system = {};
  return SystemMender(lock, kept, std::nullopt, an_hour_ago(), m_context)
      .mend([&](const Lock& tried) {
        return check_set(facts, System::of(tried), tried.stack.python, cache);
      });
}

Subject ImportSandbox::of_lock(Lock lock) {
  lock.stack.copies.clear();
  lock.stack.bytecode = false;
  if (names_no_base(lock)) {
    lock = with_needed_system(on_a_plain_base(lock, m_context));
  }
  return load(build_image(lock, {}, m_context).image);
}

Subject ImportSandbox::of_image(const std::string& reference) {
  if (const BaseReference image = BaseReference::parse(reference);
      image.kind == BaseReference::Kind::engine) {
    return Subject::image(image.name, m_engine.name());
  }
  const Base base =
      open_base({.reference = reference, .platform = native_platform, .engine = m_engine.name()},
                m_context.cache());
  return load(make_image(base, {}, {.name = "imports", .platform = native_platform}, {}));
}

Subject ImportSandbox::of_environment(const fs::path& folder) {
  if (!fs::exists(folder / "bin/python3")) {
    throw Error(Exit::bad_input,
                fmt::format("{} has no bin/python3 to import with", folder.string()),
                "give the folder of a virtual environment, or a prefix such as /usr");
  }
  const fs::path environment = fs::canonical(folder);
  // SELinux would keep the container from reading them, and relabelling would change them.
  Strings flags = {"--security-opt=label=disable", "--tmpfs=/tmp:exec"};
  for (const fs::path& path : paths_that_run(environment)) {
    if (path.string().find_first_of(",:\"\n") != std::string::npos) {
      throw Error(Exit::bad_input, fmt::format("a container cannot be given {}", path.string()),
                  "move it to a path with no comma, colon or quote, or leave out --imports");
    }
    flags.push_back(fmt::format("--mount=type=bind,source={0},target={0},readonly", path.string()));
  }
  FileTree tree;
  tree.add_file("/etc/passwd", "root:x:0:0::/tmp:/bin/sh\n");
  Subject subject = load(make_image({}, {tree.to_layer("a user", m_context.cache())},
                                    {.name = "imports", .platform = native_platform}, {}));
  subject.set_engine_flags(flags);
  subject.set_variables({{"PATH", (environment / "bin").string() + ":/usr/bin:/bin:/sbin"}});
  return subject;
}

}  // namespace stackpin
