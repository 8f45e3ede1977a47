#include "resolve/candidates.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "model/inheritance.hpp"
#include "model/libraries.hpp"
#include "python/marker.hpp"
#include "python/requirement.hpp"
#include "resolve/followed_pins.hpp"
#include "util/console.hpp"
#include "util/error.hpp"
#include "util/interrupt.hpp"
#include "uv/index_files.hpp"
#include "uv/messages.hpp"
#include "uv/metadata_wheel.hpp"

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

/// The stack's own requirements, and the pins that it follows.
Strings all_requirements(const Stack& stack) {
  Strings all = stack.packages;
  std::ranges::copy(stack.pins.requirements, std::back_inserter(all));
  return all;
}

}  // namespace

Candidates::Candidates(const Lock& lock, const Lock& kept, HeldPins held, UvRequest request,
                       const SettleVersions& settle, const Context& context)
    : m_lock(lock),
      m_kept(kept),
      m_held(std::move(held)),
      m_request(std::move(request)),
      m_settings(index_settings_for(lock.stack)),
      m_framework_indexes(lock.stack.indexes),
      m_context(context),
      m_sources(lock, kept, m_request.with_dependencies,
                settle ? SettleVersions([this, settle](const Strings& frameworks) {
                  PackageVersions versions = settle(frameworks);
                  for (const auto& [name, version] : versions) {
                    m_request.preferences[name] = version;
                  }
                  return versions;
                })
                       : settle,
                context) {
  m_request.preferences = kept.versions();
  m_request.from_source = pins_without_wheels(lock.stack, m_request.interpreter);
  hold_pins();
}

void Candidates::hold_pins() {
  std::set<std::string> named;
  for (const std::string& text : all_requirements(m_lock.stack)) {
    if (const Requirement requirement = Requirement::parse(text); requirement.source) {
      named.insert(requirement.name);
    }
  }
  PackageVersions rest = m_held.versions;
  m_request.preferences.insert(rest.begin(), rest.end());
  for (const PackageFacts& package : m_held.installed) {
    if (rest.erase(package.name) == 0) {
      continue;
    }
    if (named.contains(package.name)) {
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

/// uv is shown sources as wheels, so what they need is what they need on the target.
void Candidates::state_request(const Strings& more_requirements, const Strings& constraints) {
  const Stack& stack = m_lock.stack;
  m_request.requirements = m_requirements;
  m_request.constraints = library_constraints(stack);
  m_request.overrides = stack.dependency_overrides;
  m_pins.clear();
  const auto present = [&](const std::string& text) {
    std::string shown = m_sources.present(text);
    const LockedPackage* named =
        shown != text ? m_sources.named(without_address(shown).name) : nullptr;
    // An override of its name would send uv to an index for it.
    const bool is_overridden =
        named != nullptr && std::erase_if(m_request.overrides, [&](const std::string& each) {
                              return !contains(each, " @ ") &&
                                     without_address(each).name == named->name;
                            }) > 0;
    if (named != nullptr && (is_overridden || m_overrides_addresses || named->file.empty())) {
      m_request.overrides.push_back(shown);
    }
    return shown;
  };
  for (const std::string& text : stack.packages) {
    if (!is_answered_by_pins(text, stack)) {
      m_request.requirements.push_back(present(text));
    }
  }
  std::ranges::copy(more_requirements, std::back_inserter(m_request.requirements));
  const bool has_more = !m_request.requirements.empty();
  for (const std::string& text : stack.pins.requirements) {
    const Requirement pin = Requirement::parse(text);
    if (reduce_marker(pin.marker,
                      {m_request.interpreter.python, std::string(stack.platform.machine)})) {
      m_pins.push_back(exact_pin(present(text)));
      m_request.constraints.push_back(m_pins.back());
      // Only so does its index hold where one of the stack's own packages needs it.
      if (has_more && m_settings.package_indexes.contains(pin.name)) {
        m_request.requirements.push_back(m_pins.back());
      }
    }
  }
  std::ranges::copy(stack.constraints, std::back_inserter(m_request.constraints));
  std::ranges::copy(constraints, std::back_inserter(m_request.constraints));
}

IndexSettings Candidates::settings() const {
  IndexSettings all = m_settings;
  all.uv_config += m_sources.uv_settings(m_request.from_source);
  return all;
}

/// The owner's tool has settled their dependencies, perhaps by overrides that its lock does not
/// show.
Resolution Candidates::with_followed_pins(Resolution resolution) {
  if (m_pins.empty()) {
    return resolution;
  }
  UvRequest as_pinned = m_request;
  as_pinned.requirements = m_pins;
  as_pinned.with_dependencies = false;
  as_pinned.overrides.clear();
  for (ResolvedPackage& package : resolve_with_uv(as_pinned, settings()).packages) {
    keep_pinned_files(m_lock.stack, package);
    std::erase_if(resolution.packages,
                  [&](const ResolvedPackage& other) { return other.name == package.name; });
    resolution.packages.push_back(std::move(package));
  }
  return resolution;
}

bool Candidates::is_from_source(const std::string& name) const {
  return std::ranges::find(m_request.from_source, name) != m_request.from_source.end();
}

/// Tells uv what the sources that it chose require. Gives whether that may change its answer.
bool Candidates::learn_requirements(const Resolution& resolution) {
  bool has_news = false;
  for (const ResolvedPackage& package : resolution.packages) {
    has_news |=
        is_from_source(package.name) && m_sources.learn_requirements(package, m_settings.network);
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
    }
  }
  // One source's metadata names another by its address, and we have put a wheel in its place.
  if (error.has_conflicting_urls() && !std::exchange(m_overrides_addresses, true)) {
    std::ranges::copy_if(m_request.requirements, std::back_inserter(m_request.overrides),
                         [](const std::string& text) { return contains(text, " @ "); });
  }
  return tried != m_request.from_source.size() + m_request.overrides.size();
}

/// Wheels come first. A package is built only when the user's own requirements leave no other way.
Resolution Candidates::ask_uv() {
  while (true) {
    try {
      Resolution resolution = resolve_with_uv(m_request, settings());
      if (!learn_requirements(resolution) &&
          !m_framework_indexes.prefer_current_versions(resolution, m_request, settings())) {
        return with_followed_pins(std::move(resolution));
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
  const Resolution newest = resolve_with_uv(alone, settings());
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
      resolve_with_uv(insisting, settings());
    } catch (const UvError& error) {
      const Strings sources = error.packages_without_wheels();
      const bool has_lost_an_extra = std::ranges::any_of(
          chosen.warnings,
          [&](const std::string& warning) { return says_extra_is_missing(warning, package.name); });
      if (!m_sources.builds() || has_lost_an_extra) {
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

std::vector<LockedPackage> Candidates::resolve(const Strings& more_requirements,
                                               const Strings& constraints) {
  // A build shows what a source requires, which may move the versions that it must be built
  // against.
  constexpr int most_passes = 8;
  for (int pass = 1;; ++pass) {
    state_request(more_requirements, constraints);
    m_sources.take_news();
    std::optional<PhaseTimer> timer(std::in_place, m_context.timings, "resolve");
    Resolution resolution = ask_uv_with_pins_held();
    m_request.refresh = false;
    while (m_is_first_round && mind_skipped_releases(resolution)) {
      resolution = ask_uv();
    }
    timer.reset();
    m_warnings = resolution.warnings;
    // uv was not told which extras those have.
    for (const std::string& name : m_request.from_source) {
      std::erase_if(m_warnings, [&](const std::string& warning) {
        return says_extra_is_missing(warning, name);
      });
    }
    refuse_unknown_extras(m_warnings, m_lock.stack.packages);
    std::vector<LockedPackage> chosen = pin_files(resolution);
    if (!m_sources.take_news() || pass == most_passes) {
      m_is_first_round = false;
      require_libraries(m_lock, chosen);
      return chosen;
    }
    m_skipped.clear();
  }
}

std::vector<LockedPackage> Candidates::pin_files(const Resolution& resolution) {
  std::optional<PhaseTimer> timer(std::in_place, m_context.timings, "resolve");
  std::vector<LockedPackage> chosen;
  std::vector<ResolvedPackage> from_index;
  std::vector<ResolvedPackage> from_source;
  std::vector<Download> wheels;
  for (const ResolvedPackage& package : resolution.packages) {
    if (!m_held.installed.empty() && m_held.versions.contains(package.name)) {
      continue;
    }
    if (const LockedPackage* named = m_sources.named(package.name)) {
      chosen.push_back(*named);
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
  m_sources.build_against(versions_of(chosen));
  for (const ResolvedPackage& package : from_source) {
    chosen.push_back(m_sources.wheel_of_sdist(package));
  }
  std::ranges::sort(chosen, {}, &LockedPackage::name);
  return chosen;
}

WheelDownloads Candidates::locate(const std::vector<LockedPackage>& packages) const {
  WheelDownloads downloads = {.network = m_settings.network};
  std::ranges::transform(
      packages, std::back_inserter(downloads.files),
      [&](const LockedPackage& package) { return m_by_hash.at(package.sha256); });
  return downloads;
}

}  // namespace stackpin
