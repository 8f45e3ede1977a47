#include "model/stack.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "model/base_reference.hpp"
#include "model/image_reference.hpp"
#include "python/source.hpp"
#include "util/error.hpp"
#include "util/placeholders.hpp"
#include "util/spelling.hpp"

namespace stackpin {
namespace {

constexpr std::string_view bootstrap_prefix = "bootstrap:";

Strings library_lines(const Stack& stack) {
  Strings lines;
  for (const auto& [library, specifiers] : stack.libraries) {
    lines.push_back(library + specifiers);
  }
  return lines;
}

Strings waiver_lines(const Stack& stack) {
  Strings lines;
  for (const Waiver& waiver : stack.waivers) {
    lines.push_back(fmt::format("{} of {}: {}", waiver.code,
                                waiver.package.empty() ? "any package" : waiver.package,
                                waiver.reason));
  }
  std::ranges::sort(lines);
  return lines;
}

std::string describe_platforms(const Stack& stack) {
  std::string names(stack.platform.name);
  for (const Platform& platform : stack.more_platforms) {
    names += fmt::format(" and {}", platform.name);
  }
  return names;
}

std::string describe_words(const std::optional<Strings>& words) {
  return words ? "[" + join(*words, ", ") + "]" : "unset";
}

Strings assignment_lines(const std::map<std::string, std::string>& values) {
  Strings lines;
  for (const auto& [name, value] : values) {
    lines.push_back(fmt::format("{}={}", name, value));
  }
  std::ranges::sort(lines);
  return lines;
}

Strings source_lines(const Stack& stack) {
  Strings lines;
  for (const auto& [package, settings] : stack.sources) {
    const std::map<std::string, Strings> by_key = {{"index", split_words(settings.index)},
                                                   {"env", assignment_lines(settings.env)},
                                                   {"conda", settings.conda},
                                                   {"system", settings.system}};
    for (const auto& [key, values] : by_key) {
      for (const std::string& value : values) {
        lines.push_back(fmt::format("{} of {}: {}", key, package, value));
      }
    }
  }
  std::ranges::sort(lines);
  return lines;
}

Strings pinned_file_lines(const Stack& stack) {
  Strings lines;
  for (const auto& [package, files] : stack.pins.files) {
    std::ranges::move(assignment_lines(files), std::back_inserter(lines));
  }
  std::ranges::sort(lines);
  return lines;
}

std::string describe_copies(const Stack& stack) {
  Strings lines;
  for (const Copy& copy : stack.copies) {
    lines.push_back(fmt::format("{} to {} for {}", copy.from, copy.to, copy.owner.str()));
  }
  return describe_words(lines);
}

Strings test_lines(const Stack& stack) {
  Strings lines;
  for (const UserTest& test : stack.tests) {
    lines.push_back(fmt::format("{} [{}]", test.name, join(test.command, ", ")));
  }
  std::ranges::sort(lines);
  return lines;
}

}  // namespace

std::optional<std::string> Stack::bootstrap_suite() const {
  if (!base.starts_with(bootstrap_prefix)) {
    return std::nullopt;
  }
  return base.substr(bootstrap_prefix.size());
}

bool Stack::uses_debian_python() const {
  const auto suite = bootstrap_suite();
  return suite && bootstrap_suites().at(*suite) == python;
}

std::optional<std::string> Stack::parent_image() const {
  return extends.starts_with(image_parent_prefix)
             ? std::optional(extends.substr(image_parent_prefix.size()))
             : std::nullopt;
}

Strings Stack::all_indexes() const {
  Strings all = indexes;
  for (const auto& [package, settings] : sources) {
    if (!settings.index.empty() && std::ranges::count(all, settings.index) == 0) {
      all.push_back(settings.index);
    }
  }
  return all;
}

Stack Stack::for_platform(const Platform& only) const {
  Stack stack = *this;
  stack.platform = only;
  stack.more_platforms.clear();
  return stack;
}

const std::map<std::string, Version>& bootstrap_suites() {
  static const std::map<std::string, Version> suites = {{"bookworm", {3, 11}}, {"trixie", {3, 13}}};
  return suites;
}

std::string parse_stack_name(std::string_view text) {
  if (!is_repository_component(text) || text.size() > 128) {
    const std::string tidied = join(split_words(lowercase(text), " /:_.-"), "-");
    throw Error(Exit::bad_input, fmt::format("the name '{}' cannot name an image", text),
                is_repository_component(tidied) && tidied != text
                    ? fmt::format("did you mean '{}'?", tidied)
                    : "use up to 128 lower-case letters, digits and dashes");
  }
  return std::string(text);
}

Version parse_python(std::string_view text) {
  const auto version = Version::parse(trim(text));
  if (version && version->size() == 2 && version->part(0) == 3 && version->part(1) >= 8 &&
      version->part(1) < 30) {
    return *version;
  }
  const Strings series = {"3.13", "3.12", "3.11", "3.10", "3.9", "3.8", "3.14"};
  const auto mentioned = std::ranges::find_if(series, [&](const std::string& known) {
    return contains(text, known) || contains(text, replace_all(known, ".", ""));
  });
  throw Error(Exit::bad_input, fmt::format("'{}' is not a Python series from 3.8 on", text),
              mentioned != series.end() ? fmt::format("did you mean '{}'?", *mentioned)
                                        : "write the first two numbers, such as \"3.13\"");
}

std::string parse_base(std::string_view text) {
  static_cast<void>(BaseReference::parse(text));
  return std::string(text);
}

Version parse_glibc(std::string_view text) {
  const auto version = Version::parse(trim(text));
  if (!version || version->size() != 2 || version->part(0) != 2 || version->part(1) < 17) {
    throw Error(Exit::bad_input, fmt::format("'{}' is not a glibc version from 2.17 on", text),
                "write what `ldd --version` prints in the base image, such as \"2.35\"");
  }
  return *version;
}

std::string parse_system_package(std::string_view text) {
  // apt reads a dash at the end of a name as "remove it".
  if (text.size() < 2 || !is_word(text, ".+-") || lowercase(text) != text ||
      !is_alphanumeric(text.front()) || text.ends_with('-')) {
    throw Error(Exit::bad_input, fmt::format("'{}' is not the name of a Debian package", text),
                "give one name in lower case, with no version: the lock records the versions");
  }
  return std::string(text);
}

std::string parse_conda_spec(std::string_view text) {
  constexpr std::string_view channel = "conda-forge::";
  const std::string_view spec = text.substr(text.starts_with(channel) ? channel.size() : 0);
  const std::string_view name = spec.substr(0, spec.find_first_of(" =<>!~"));
  if (!is_word(spec, " ._-+=<>!~*,|") || !is_word(name, "._-+") || name.starts_with('-')) {
    throw Error(Exit::bad_input, fmt::format("'{}' is not a package of conda-forge", text),
                "write a name and perhaps a version, such as cuda-nvcc=12.9, with no channel");
  }
  if (lowercase(name) == "python") {
    throw Error(Exit::bad_input, "Python is not listed under `conda`",
                "set `python`: it comes from conda-forge where the base lacks it");
  }
  return join(split_words(lowercase(name).append(spec.substr(name.size()))), " ");
}

std::string parse_index(std::string_view text) {
  const std::size_t host = text.find("://");
  if (text.find_first_of("@?") != std::string_view::npos) {
    throw Error(Exit::bad_input,
                "an index's address here may hold no login or query, since the lock records it",
                "put the login in ~/.netrc");
  }
  if ((!text.starts_with("https://") && !text.starts_with("http://")) ||
      !is_word(text.substr(host + 3), "./:_-+%~") || text[host + 3] == '/') {
    throw Error(Exit::bad_input, fmt::format("'{}' is not the address of an index", text),
                "write one that starts with https://");
  }
  return std::string(text.substr(0, text.find_last_not_of('/') + 1));
}

std::string parse_test_name(std::string_view text) {
  if (!is_word(text, "._-")) {
    throw Error(Exit::bad_input, fmt::format("'{}' cannot name a test", text),
                "use letters, digits, dots and dashes");
  }
  return std::string(text);
}

std::string parse_tag_pattern(std::string_view text) {
  const std::string sample =
      fill_placeholders(text, "version", [](std::string_view) { return "0"; });
  if (!is_word(sample, "._-") || sample.size() > 128 || sample[0] == '.' || sample[0] == '-') {
    throw Error(Exit::bad_input, fmt::format("'{}' cannot be an image's tag", text),
                "use letters, digits, dots and dashes, as in \"jax{version.jax}-cuda12-rev1\"");
  }
  return std::string(text);
}

const char* name_of(Mode mode) {
  constexpr std::array names = {"pinned", "stable", "nightly"};
  return names.at(static_cast<std::size_t>(mode));
}

Mode parse_mode(std::string_view text) {
  Strings names;
  for (const Mode mode : {Mode::pinned, Mode::stable, Mode::nightly}) {
    if (names.emplace_back(name_of(mode)) == text) {
      return mode;
    }
  }
  throw Error(Exit::bad_input, fmt::format("there is no mode '{}'", text),
              contains(text, "stack") || contains(text, "image")
                  ? "to build on a stable stack, name it with `extends`"
                  : suggest(text, names));
}

std::string parse_fabric_kind(std::string_view text) {
  std::string kind = lowercase(text);
  if (kind != "efa") {
    throw Error(Exit::bad_input, fmt::format("there is no fabric '{}'", text),
                "write \"efa\", or leave it out: NCCL needs no plug-in for InfiniBand or sockets");
  }
  return kind;
}

std::string parse_fabric_plugin(std::string_view text) {
  const Source source = Source::parse(text);
  if (source.kind == Source::Kind::git) {
    throw Error(Exit::bad_input, "the plug-in is not built from its source",
                "give the address or path of an archive that holds libnccl-net-ofi.so");
  }
  return source.location;
}

namespace {

/// A host's GPU that was known only by its capability gets a name when a later stackpin lists it.
bool has_same_target(const Stack& before, const Stack& now) {
  if (!before.target || !now.target) {
    return before.target == now.target;
  }
  const std::vector<Gpu>& locked = before.target->gpus;
  Target as_then = {.driver = now.target->driver};
  for (const Gpu& gpu : now.target->gpus) {
    as_then.add(std::ranges::count(locked, gpu) > 0 ? gpu : Gpu::reported("", gpu.capability));
  }
  return as_then == *before.target;
}

}  // namespace

Strings describe_changes(const Stack& before, const Stack& now) {
  Strings changes;
  const auto compare = [&](const char* key, const auto& describe) {
    if (describe(before) != describe(now)) {
      changes.push_back(fmt::format("{}: was {}, is now {}", key, describe(before), describe(now)));
    }
  };
  const auto compare_lists = [&](const char* key, const Strings& old_items, const Strings& items) {
    const auto note_only_in = [&](const Strings& these, const Strings& others, const char* verb) {
      Strings only;
      std::ranges::set_difference(these, others, std::back_inserter(only));
      for (const std::string& item : only) {
        changes.push_back(fmt::format("{}: {} {}", key, verb, item));
      }
    };
    note_only_in(old_items, items, "removed");
    note_only_in(items, old_items, "added");
  };
  compare("name", [](const Stack& s) { return s.name; });
  compare("python", [](const Stack& s) { return s.python.str(); });
  compare("base", [](const Stack& s) { return s.base; });
  compare("tag", [](const Stack& s) { return s.tag.empty() ? "unset" : s.tag; });
  compare("extends", [](const Stack& s) { return s.extends.empty() ? "unset" : s.extends; });
  compare("mode", [](const Stack& s) { return std::string(name_of(s.mode)); });
  compare("fabric", [](const Stack& s) {
    return s.fabric ? s.fabric->kind + " with " + s.fabric->plugin : "unset";
  });
  compare("auto_system", [](const Stack& s) { return s.auto_system; });
  compare("mpi", [](const Stack& s) { return s.mpi; });
  compare("platform", describe_platforms);
  compare("glibc", [](const Stack& s) { return s.glibc ? s.glibc->str() : "unset"; });
  if (!has_same_target(before, now)) {
    compare("target", [](const Stack& s) { return s.target ? s.target->describe() : "the CPU"; });
  }
  compare("indexes", [](const Stack& s) { return "[" + join(s.indexes, ", ") + "]"; });
  compare("bytecode", [](const Stack& s) { return s.bytecode; });
  compare("copy", describe_copies);
  compare("workdir", [](const Stack& s) { return s.image.workdir.value_or("unset"); });
  compare("user", [](const Stack& s) { return s.image.user.value_or("unset"); });
  compare("entrypoint", [](const Stack& s) { return describe_words(s.image.entrypoint); });
  compare("cmd", [](const Stack& s) { return describe_words(s.image.cmd); });
  compare_lists("env", assignment_lines(before.image.env), assignment_lines(now.image.env));
  compare_lists("labels", assignment_lines(before.image.labels),
                assignment_lines(now.image.labels));
  compare_lists("conda", before.conda, now.conda);
  compare_lists("waive", waiver_lines(before), waiver_lines(now));
  compare_lists("test", test_lines(before), test_lines(now));
  compare_lists("packages", before.packages, now.packages);
  compare_lists("constraints", before.constraints, now.constraints);
  compare_lists("override_dependencies", before.dependency_overrides, now.dependency_overrides);
  compare_lists("followed lock", before.pins.requirements, now.pins.requirements);
  if (before.pins.requirements == now.pins.requirements) {
    compare_lists("followed lock", pinned_file_lines(before), pinned_file_lines(now));
  }
  compare_lists("source", source_lines(before), source_lines(now));
  compare_lists("override", before.overrides, now.overrides);
  compare_lists("system", before.system, now.system);
  compare_lists("libraries", library_lines(before), library_lines(now));
  return changes;
}

}  // namespace stackpin
