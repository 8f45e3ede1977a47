#include "formats/foreign_lock.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "formats/project_python.hpp"
#include "formats/project_tables.hpp"
#include "formats/pyproject.hpp"
#include "model/inheritance.hpp"
#include "model/wheel_choice.hpp"
#include "python/indexes.hpp"
#include "python/python_version.hpp"
#include "util/sha256.hpp"
#include "util/spelling.hpp"

namespace stackpin {
namespace {

/// Checks what goes into command lines and generated files.
void check_pin(PinnedPackage& pin) {
  const Requirement checked = Requirement::parse(pin.requirement().str());
  if (checked.name != normalize_name(pin.name) || (!pin.source && !is_word(pin.version, "._+!-"))) {
    throw Error(Exit::bad_input,
                fmt::format("'{:.200}' is not a name and a version", pin.name + " " + pin.version),
                "restore the lock from version control, or make it again");
  }
  pin.name = checked.name;
}

std::vector<PinnedPackage> pins_that_apply(const ForeignLock& lock, const ProjectRequest& request,
                                           const MarkerValues& values, const Project& project) {
  const Interpreter any_glibc = {values.python, request.platform, {2, 99}};
  std::vector<PinnedPackage> pins;
  for (PinnedPackage& pin : lock.packages(values, project)) {
    const auto marker = reduce_marker(pin.marker, values);
    if (!marker) {
      continue;
    }
    pin.marker = *marker;
    check_pin(pin);
    const bool had_files = !pin.wheels.empty();
    std::erase_if(pin.wheels,
                  [&](const PinnedFile& wheel) { return !rank_wheel(wheel.name, any_glibc); });
    if (had_files && pin.wheels.empty() && !pin.sdist && !pin.source) {
      throw Error(Exit::no,
                  fmt::format("it has no file of {} {} for Python {} on {}", pin.name, pin.version,
                              values.python.str(), request.platform.name),
                  "choose a Python and a platform that it was locked for");
    }
    pins.push_back(std::move(pin));
  }
  std::ranges::stable_sort(pins, {}, &PinnedPackage::name);
  const auto twice =
      std::ranges::adjacent_find(pins, [](const PinnedPackage& a, const PinnedPackage& b) {
        return a.name == b.name && (a.marker.empty() || b.marker.empty());
      });
  if (twice != pins.end()) {
    throw Error(Exit::bad_input,
                fmt::format("it has {} twice for Python {} on {}", twice->name, values.python.str(),
                            request.platform.name),
                "ask for only one of the extras that choose it, or make the lock again");
  }
  return pins;
}

Project select_for_python(const ForeignLock& lock, const ProjectRequest& request,
                          const Version& python) {
  MarkerValues values = request.markers_for(python);
  values.extras = lock.extras;
  values.groups = lock.groups;
  ProjectRequest beside = lock.made_from;
  beside.python = python;
  Project project = read_pyproject_beside_lock(beside);
  project.python = python;
  try {
    if (!allows_python(lock.requires_python, python)) {
      throw Error(
          Exit::bad_input,
          fmt::format("it is for Python {}, and not {}", lock.requires_python, python.str()),
          "choose a Python that it allows");
    }
    if (!lock.environments.empty() &&
        std::ranges::none_of(lock.environments, [&](const std::string& marker) {
          return reduce_marker(marker, values).has_value();
        })) {
      throw Error(Exit::no,
                  fmt::format("it is not for Python {} on {}, but only for: {}", python.str(),
                              request.platform.name, join_some(lock.environments, 3)),
                  "choose one of those, or make the lock for this one too");
    }
    project.pins = pins_that_apply(lock, request, values, project);
  } catch (const Error& error) {
    throw error.at(request.path);
  }
  std::erase_if(project.requirements, [&](const std::string& text) {
    return !reduce_marker(Requirement::parse(text).marker, values);
  });
  return project;
}

std::size_t count_without_wheels(const Project& project) {
  return project.pins
             ? static_cast<std::size_t>(std::ranges::count_if(
                   *project.pins,
                   [](const PinnedPackage& pin) { return pin.wheels.empty() && !pin.source; }))
             : 0;
}

/// Of the Pythons that the lock allows, the first for which it has the most wheels.
Project select_best(const ForeignLock& lock, const ProjectRequest& request) {
  std::optional<Project> best;
  const std::vector<Version> choices = python_choices(request, lock.requires_python);
  for (const Version& python : choices) {
    try {
      Project project = select_for_python(lock, request, python);
      if (!best || count_without_wheels(project) < count_without_wheels(*best)) {
        best = std::move(project);
      }
    } catch (const Error& error) {
      if (error.status() != Exit::no) {
        throw;
      }
    }
    if (best && count_without_wheels(*best) == 0) {
      break;
    }
  }
  return best ? *best : select_for_python(lock, request, choices.at(0));
}

/// The general index that serves the most packages is the usual one, so a mirror can take its
/// place.
void tie_pins_to_indexes(std::vector<PinnedPackage>& pins, const TiedPackages& recorded,
                         Project& project) {
  std::set<std::string> tied;
  for (const auto& [name, index] : std::exchange(project.package_indexes, {})) {
    tied.insert(name);
  }
  std::map<std::string, std::size_t> uses;
  for (PinnedPackage& pin : pins) {
    if (recorded.contains({pin.name, pin.index})) {
      tied.insert(pin.name);
    }
    pin.index =
        pin.index.empty() ? "" : keepable_index(pin.index, "of " + pin.name, project).value_or("");
    if (!pin.source && !tied.contains(pin.name) &&
        (pin.index.empty() || is_general_index(pin.index))) {
      ++uses[pin.index];
    }
  }
  const auto most = std::ranges::max_element(uses, {}, [](const auto& use) {
    return std::pair(use.second, -std::ranges::count(use.first, '/'));
  });
  const std::string usual = most != uses.end() ? most->first : "";
  const bool is_declared =
      std::ranges::count(project.indexes, usual) + std::ranges::count(project.uv_indexes, usual) >
      0;
  project.indexes = is_declared ? Strings{usual} : Strings();
  project.uv_indexes.clear();
  for (PinnedPackage& pin : pins) {
    if (pin.index == usual && !tied.contains(pin.name)) {
      pin.index.clear();
    } else if (!pin.index.empty()) {
      project.package_indexes[pin.name] = pin.index;
    }
  }
}

/// Its owner would lock again before it installed anything.
void note_if_stale(const std::vector<PinnedPackage>& pins, Project& project) {
  const std::set<std::string> overridden = names_in_requirements(project.overrides);
  for (const Strings* list : {&project.requirements, &project.constraints}) {
    for (const std::string& text : *list) {
      const Requirement wanted = Requirement::parse(text);
      const auto of_name = std::ranges::equal_range(pins, wanted.name, {}, &PinnedPackage::name);
      const bool is_moot = list == &project.constraints ? of_name.empty() || !wanted.marker.empty()
                                                        : overridden.contains(wanted.name);
      if (!is_moot && std::ranges::none_of(of_name, [&](const PinnedPackage& pin) {
            return pin.source || satisfies_exactly(pin.version, wanted.specifiers);
          })) {
        project.unread.push_back(fmt::format("pyproject.toml asks for {}, and the lock has {}",
                                             text,
                                             of_name.empty() ? "none" : of_name.front().version));
      }
    }
  }
}

}  // namespace

Project select_from_lock(const ForeignLock& lock, const ProjectRequest& request) {
  Project project = select_best(lock, request);
  std::vector<PinnedPackage> pins = project.pins.value_or(std::vector<PinnedPackage>());
  std::erase_if(pins, [&](const PinnedPackage& pin) {
    const bool is_itself = pin.source && pin.source->location == ".";
    project.name = is_itself ? pin.name : project.name;
    return is_itself;
  });
  project.unselected = lock.unselected;
  // The pins have settled what those settings would choose.
  project.not_kept = project.build_settings;
  add_sorted(project.overrides, lock.overrides);
  tie_pins_to_indexes(pins, lock.tied, project);
  note_if_stale(pins, project);
  project.pins = std::move(pins);
  return project;
}

void select_sets(const ProjectRequest& request, const Strings& extras, const Strings& groups,
                 ForeignLock& lock) {
  Strings all = extras;
  add_sorted(all, groups);
  for (const std::string& text : request.wanted) {
    const std::string name = normalize_name(text);
    if (std::ranges::count(all, name) == 0) {
      throw Error(Exit::bad_input,
                  fmt::format("{} has no extra or group '{}'", request.path.string(), text),
                  all.empty() ? "leave it out" : suggest(name, all));
    }
    (std::ranges::count(extras, name) > 0 ? lock.extras : lock.groups).insert(name);
  }
  std::ranges::copy_if(all, std::back_inserter(lock.unselected), [&](const std::string& name) {
    return !lock.extras.contains(name) && !lock.groups.contains(name);
  });
  lock.made_from = {request.folder() / "pyproject.toml",
                    {lock.extras.begin(), lock.extras.end()},
                    {},
                    request.platform};
  std::ranges::transform(lock.groups, std::back_inserter(lock.made_from.wanted), as_group);
}

std::string file_name_of(const std::string& address) {
  const std::string path = address.substr(0, address.find_first_of("?#"));
  return percent_decode(path.substr(path.rfind('/') + 1));
}

std::string sha256_in(const std::string& hash) {
  if (hash.starts_with("sha256:") && !is_digest(lowercase(hash))) {
    throw Error(Exit::bad_input, fmt::format("'{:.100}' is not a SHA-256", hash),
                "restore the lock from version control, or make it again");
  }
  return hash.starts_with("sha256:") ? hex_of(lowercase(hash)) : "";
}

}  // namespace stackpin
