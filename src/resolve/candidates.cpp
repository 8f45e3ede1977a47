#include "resolve/candidates.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "model/inheritance.hpp"
#include "model/libraries.hpp"
#include "python/requirement.hpp"
#include "sources/source_wheel.hpp"
#include "util/console.hpp"
#include "util/error.hpp"
#include "util/interrupt.hpp"
#include "util/sha256.hpp"
#include "uv/index_files.hpp"
#include "uv/messages.hpp"
#include "uv/metadata_wheel.hpp"
#include "uv/sdist_metadata.hpp"

namespace stackpin {
namespace {

Strings library_constraints(const Stack& stack) {
  Strings constraints;
  for (const auto& [library, specifiers] : stack.libraries) {
    for (const std::string& package : library_packages().at(library)) {
      constraints.push_back(package + specifiers);
    }
  }
  return constraints;
}

/// A constraint holds trivially when no wheel carries the library.
void require_libraries(const Lock& lock, const std::vector<LockedPackage>& wheels) {
  PackageVersions versions = lock.versions();
  versions.merge(versions_of(wheels));
  for (const auto& [library, specifiers] : lock.stack.libraries) {
    const Strings& providers = library_packages().at(library);
    if (std::ranges::none_of(providers,
                             [&](const std::string& name) { return versions.contains(name); })) {
      throw Error(Exit::no,
                  fmt::format("[libraries] pins {}, but no package brings it in", library),
                  fmt::format("ask for a GPU build, such as jax[cuda12], or add one of: {}",
                              join_some(providers, 3)));
    }
  }
}

/// What the parent asks for stays, at any version.
Strings loosened(Strings requirements, const Strings& of_parent) {
  for (std::string& text : requirements) {
    if (std::ranges::binary_search(of_parent, text)) {
      Requirement requirement = Requirement::parse(text);
      requirement.specifiers.clear();
      text = requirement.str();
    }
  }
  return requirements;
}

LockedPackage unbuilt_package(const std::string& name, const std::string& version,
                              const std::string& file, bool lacks_dependencies) {
  const std::string cause = fmt::format(
      "it is source code, which an audit does not build{}",
      lacks_dependencies ? "; only a build would tell its dependencies, so they were not audited"
                         : "");
  return {.name = name, .version = version, .facts = WheelFacts{.unreadable = {{file, cause}}}};
}

}  // namespace

Candidates::Candidates(const Lock& lock, const Lock& kept, HeldPins held, UvRequest request,
                       bool builds_sources, const Context& context)
    : m_lock(lock),
      m_kept(kept),
      m_held(std::move(held)),
      m_request(std::move(request)),
      m_settings(read_index_settings(lock.stack.indexes)),
      m_framework_indexes(lock.stack.indexes),
      m_context(context),
      m_builds_sources(builds_sources) {
  m_request.preferences = kept.versions();
  make_named_wheels();
  hold_pins();
}

void Candidates::hold_pins() {
  PackageVersions rest = m_held.versions;
  m_request.preferences.insert(rest.begin(), rest.end());
  for (const PackageFacts& package : m_held.installed) {
    if (rest.erase(package.name) == 0) {
      continue;
    }
    if (m_named_wheels.contains(package.name)) {
      refuse_moves(m_lock.stack, {{.name = package.name, .from = package.version}},
                   "the stack file gives it another source");
    }
    PackageFacts shown = {package.name, package.version, package.requirements};
    // The image has settled what it always needs, but for what is overridden.
    const auto limits_an_override = [&](const std::string& text) {
      return overrides(m_lock.stack,
                       normalize_name(text.substr(0, text.find_first_of(" [(<>=!~;@"))));
    };
    std::erase_if(shown.requirements, [&](const std::string& text) {
      return !contains(text.substr(std::min(text.find(';'), text.size())), "extra") &&
             !limits_an_override(text);
    });
    if (const auto wheel = write_metadata_wheel(shown, m_links.path())) {
      if (std::ranges::any_of(shown.requirements, limits_an_override)) {
        m_requirements.push_back(package.name);
      }
      m_holds.push_back(fmt::format("{} @ {}", package.name, file_url(*wheel)));
    } else {
      m_request.preferences.erase(package.name);
    }
  }
  for (const auto& [name, version] : rest) {
    m_holds.push_back(fmt::format("{}==={}", name, version));
  }
}

/// uv's explanation has the chain. Asking again with nothing held tells which pins are in the way.
Resolution Candidates::ask_uv_with_pins_held() {
  const Strings unheld = m_request.constraints;
  std::ranges::copy(m_holds, std::back_inserter(m_request.constraints));
  try {
    return ask_uv();
  } catch (const UvError& error) {
    if (error.status() != Exit::no || m_holds.empty() || !m_is_first_round) {
      throw;
    }
    m_request.constraints = unheld;
    m_request.requirements = loosened(m_request.requirements, m_held.requirements);
    std::vector<PinChange> moves;
    try {
      for (const ResolvedPackage& package : ask_uv().packages) {
        if (const auto pin = m_held.versions.find(package.name);
            pin != m_held.versions.end() && pin->second != package.version) {
          moves.push_back({.name = package.name, .from = pin->second, .to = package.version});
        }
      }
    } catch (const Error&) {
      throw_if_interrupted();
    }
    if (moves.empty()) {
      throw;
    }
    refuse_moves(m_lock.stack, moves, error.explanation());
  }
}

/// uv is then shown the wheels alone, so what they need is what they need on the target.
void Candidates::make_named_wheels() {
  for (const std::string& text : m_lock.stack.packages) {
    Requirement requirement = Requirement::parse(text);
    if (!requirement.source) {
      m_requirements.push_back(text);
      continue;
    }
    if (!m_builds_sources && !requirement.source->is_wheel()) {
      leave_unbuilt(requirement, requirement.source->location);
      continue;
    }
    const LockedPackage* pinned = m_kept.find(requirement.name);
    const Source source = pinned != nullptr && pinned->source &&
                                  pinned->source->location == requirement.source->location
                              ? *pinned->source
                              : *requirement.source;
    const PhaseTimer timer(m_context.timings, "sources");
    const LockedPackage wheel = make_wheel(m_lock, requirement.name, source, "", m_context);
    if (!m_named_wheels.emplace(wheel.name, wheel).second) {
      throw Error(Exit::bad_input, fmt::format("{} is given two sources", wheel.name),
                  "keep one; a marker cannot choose between them");
    }
    const fs::path link = m_links.path() / wheel.file;
    fs::create_symlink(m_context.cache().wheel(wheel.sha256), link);
    requirement.source->location = file_url(link);
    m_requirements.push_back(requirement.str());
  }
}

/// uv is shown an empty wheel, which overrides what others ask since its true version is not known.
void Candidates::leave_unbuilt(Requirement requirement, const std::string& location) {
  const std::string& name = requirement.name;
  const auto wheel = write_metadata_wheel({.name = name, .version = "0"}, m_links.path());
  m_named_wheels[name] = unbuilt_package(name, "", location, m_request.with_dependencies);
  requirement.extras.clear();
  requirement.source = Source{.location = file_url(wheel.value_or(fs::path()))};
  m_requirements.push_back(requirement.str());
  m_request.overrides.push_back(requirement.str());
}

bool Candidates::is_from_source(const std::string& name) const {
  return std::ranges::find(m_request.from_source, name) != m_request.from_source.end();
}

/// Tells uv what the sources that it chose require. Gives whether that may change its answer.
bool Candidates::learn_requirements(const Resolution& resolution) {
  bool has_news = false;
  for (const ResolvedPackage& package : resolution.packages) {
    if (!is_from_source(package.name) || m_unbuilt.contains({package.name, package.version})) {
      continue;
    }
    const Download sdist = package.sdist.value_or(Download());
    const std::optional<Strings> requirements =
        m_request.with_dependencies
            ? recorded_requirements(sdist, m_settings.network, m_context.cache())
            : Strings();
    m_unbuilt[{package.name, package.version}] =
        unbuilt_package(package.name, package.version, sdist.file, !requirements);
    if (requirements && !requirements->empty()) {
      m_settings.uv_config += requirements_setting(package.name, package.version, *requirements);
      has_news = true;
    }
  }
  return has_news;
}

/// Gives whether the request has changed, so that asking again may help.
bool Candidates::work_around(const UvError& error) {
  const std::size_t tried = m_request.from_source.size() + m_request.overrides.size();
  for (const std::string& name : m_is_first_round ? error.packages_without_wheels() : Strings()) {
    if (!is_from_source(name)) {
      say(fmt::format("no wheel of {} fits, so trying its source distribution", name));
      m_request.from_source.push_back(name);
      m_settings.uv_config += m_builds_sources ? "" : requirements_setting(name, "", {});
    }
  }
  // One source's metadata names another by its address, and we have put a wheel in its place.
  if (error.has_conflicting_urls()) {
    m_request.overrides.clear();
    std::ranges::copy_if(m_requirements, std::back_inserter(m_request.overrides),
                         [](const std::string& text) { return contains(text, " @ "); });
  }
  return tried != m_request.from_source.size() + m_request.overrides.size();
}

/// Wheels come first. A package is built only when the user's own requirements leave no other way.
Resolution Candidates::ask_uv() {
  while (true) {
    try {
      Resolution resolution = resolve_with_uv(m_request, m_settings);
      if ((m_builds_sources || !learn_requirements(resolution)) &&
          !m_framework_indexes.prefer_current_versions(resolution, m_request, m_settings)) {
        return resolution;
      }
    } catch (const UvError& error) {
      if (!work_around(error)) {
        throw;
      }
    }
  }
}

/// To avoid a dependency that has no wheel, uv silently goes back to any old release. An audit
/// builds nothing, so it takes what an installer would. Gives whether to ask again.
bool Candidates::mind_skipped_releases(const Resolution& chosen) {
  const auto is_kept = [&](const ResolvedPackage& package) {
    return m_request.preferences.contains(package.name);
  };
  if (!m_request.with_dependencies || std::ranges::all_of(chosen.packages, is_kept)) {
    return false;
  }
  UvRequest alone = m_request;
  alone.with_dependencies = false;
  const Resolution newest = resolve_with_uv(alone, m_settings);
  bool has_changed = false;
  for (const ResolvedPackage& package : newest.packages) {
    const auto old = std::ranges::find(chosen.packages, package.name, &ResolvedPackage::name);
    if (old == chosen.packages.end() || old->version == package.version) {
      continue;
    }
    // By itself, since a conflict with the others can also lead uv to some old source.
    UvRequest insisting = m_request;
    std::erase_if(insisting.requirements, [&](const std::string& text) {
      return without_address(text).name != package.name;
    });
    insisting.constraints.push_back(package.name + "==" + package.version);
    try {
      resolve_with_uv(insisting, m_settings);
    } catch (const UvError& error) {
      const Strings sources = error.packages_without_wheels();
      if (!m_builds_sources) {
        has_changed |= work_around(error);
      } else if (!sources.empty()) {
        m_skipped.push_back(
            {"passed-over", Severity::note, package.name,
             fmt::format("{} {} needs {}, which has no wheel that fits, so it went back to {}",
                         package.name, package.version, join(sources, ", "), old->version),
             fmt::format("ask for {}>={} to have that built from source", package.name,
                         package.version)});
      }
    }
  }
  return has_changed;
}

LockedPackage Candidates::make_from_sdist(const ResolvedPackage& package) {
  if (!package.sdist || !is_sha256_hex(package.sdist->sha256) ||
      !is_word(package.sdist->file, "._-+!")) {
    throw Error(
        Exit::no,
        fmt::format("{} {} has no wheel that fits, and no source distribution with a SHA-256",
                    package.name, package.version),
        "pin another version");
  }
  Source source = {.location = package.sdist->file, .pin = package.sdist->sha256};
  if (const LockedPackage* pinned = m_kept.find(package.name);
      pinned != nullptr && pinned->source && pinned->source->location == source.location) {
    if (pinned->source->pin != source.pin) {
      throw replaced_on_index(source.location, package.name);
    }
    source = *pinned->source;
  }
  const PhaseTimer timer(m_context.timings, "sources");
  return make_wheel(m_lock, package.name, source, package.sdist->url, m_context);
}

std::vector<LockedPackage> Candidates::resolve(const Strings& more_requirements,
                                               const Strings& constraints) {
  std::optional<PhaseTimer> timer(std::in_place, m_context.timings, "resolve");
  const Stack& stack = m_lock.stack;
  m_request.requirements = m_requirements;
  std::ranges::copy(more_requirements, std::back_inserter(m_request.requirements));
  m_request.constraints = library_constraints(stack);
  std::ranges::copy(stack.constraints, std::back_inserter(m_request.constraints));
  std::ranges::copy(constraints, std::back_inserter(m_request.constraints));
  Resolution resolution = ask_uv_with_pins_held();
  m_request.refresh = false;
  while (m_is_first_round && mind_skipped_releases(resolution)) {
    resolution = ask_uv();
  }
  m_is_first_round = false;
  m_warnings = resolution.warnings;
  // uv was not told which extras those have.
  for (const auto& unbuilt : m_unbuilt) {
    std::erase_if(m_warnings, [&](const std::string& warning) {
      return says_extra_is_missing(warning, unbuilt.second.name);
    });
  }
  refuse_unknown_extras(m_warnings, stack.packages);

  std::vector<LockedPackage> chosen;
  std::vector<ResolvedPackage> from_index;
  std::vector<ResolvedPackage> from_source;
  std::vector<Download> wheels;
  for (const ResolvedPackage& package : resolution.packages) {
    if (!m_held.installed.empty() && m_held.versions.contains(package.name)) {
      continue;
    }
    if (m_named_wheels.contains(package.name)) {
      chosen.push_back(m_named_wheels[package.name]);
    } else if (is_from_source(package.name)) {
      from_source.push_back(package);
    } else {
      const Download wheel =
          choose_wheel(package, m_kept.find(package.name), m_request.interpreter);
      wheels.push_back(m_by_hash.contains(wheel.sha256) ? m_by_hash[wheel.sha256] : wheel);
      from_index.push_back(package);
    }
  }
  fill_in_sizes(wheels, m_settings.network, m_context);
  for (std::size_t i = 0; i < wheels.size(); ++i) {
    m_by_hash[wheels[i].sha256] = wheels[i];
    chosen.push_back(pin_wheel(from_index[i], wheels[i]));
  }
  timer.reset();
  for (const ResolvedPackage& package : from_source) {
    chosen.push_back(m_builds_sources ? make_from_sdist(package)
                                      : m_unbuilt.at({package.name, package.version}));
  }
  std::ranges::sort(chosen, {}, &LockedPackage::name);
  require_libraries(m_lock, chosen);
  return chosen;
}

void Candidates::fetch(const std::vector<LockedPackage>& packages) {
  const PhaseTimer timer(m_context.timings, "fetch");
  std::vector<Download> downloads;
  std::ranges::transform(
      packages, std::back_inserter(downloads),
      [&](const LockedPackage& package) { return m_by_hash.at(package.sha256); });
  download_all(downloads, m_context.cache(), m_settings.network);
}

}  // namespace stackpin
