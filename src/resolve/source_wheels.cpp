#include "resolve/source_wheels.hpp"

#include <fmt/core.h>

#include "binary/package_facts.hpp"
#include "binary/wheel.hpp"
#include "util/sha256.hpp"
#include "uv/index_files.hpp"
#include "uv/metadata_wheel.hpp"
#include "uv/sdist_metadata.hpp"

namespace stackpin {

SourceWheels::SourceWheels(const Lock& lock, const Lock& kept, bool with_dependencies,
                           SettleVersions settle, const Context& context)
    : m_lock(with_versions(lock, versions_of(kept.packages))),
      m_kept(kept),
      m_with_dependencies(with_dependencies),
      m_settle(std::move(settle)),
      m_context(context) {}

SourceWheels::Made SourceWheels::make(const std::string& name, const Source& source,
                                      const std::string& url) {
  ++m_orders;
  // An hour's build must not be against a torch that the audit then passes over.
  const SettleVersions settle_once = [this](const Strings& frameworks) {
    if (!std::exchange(m_is_settled, true)) {
      build_against(m_settle(frameworks));
      m_has_news = true;
    }
    return versions_of(m_lock.packages);
  };
  const Lock lock = m_lock;
  const LockedPackage wheel = make_wheel(lock, {name, source, url, settle_once}, m_context);
  return {wheel, built_against(m_lock, wheel), source.location};
}

bool SourceWheels::is_current(const Made& made) const {
  return !builds() || made.against == built_against(m_lock, made.wheel);
}

void SourceWheels::build_against(const PackageVersions& versions) {
  m_lock = with_versions(m_lock, versions);
  for (const auto& [name, made] : m_named) {
    m_has_news |= !is_current(made);
  }
}

std::string SourceWheels::present(const std::string& text) {
  Requirement requirement = Requirement::parse(text);
  if (!requirement.source) {
    return text;
  }
  const std::string& name = requirement.name;
  Source source = *requirement.source;
  const auto known = m_named.find(name);
  if (known != m_named.end() && known->second.location != source.location) {
    throw Error(Exit::bad_input, fmt::format("{} is given two sources", name),
                "keep one; a marker cannot choose between them");
  }
  fs::path link;
  if (!builds() && !source.is_wheel()) {
    // An empty wheel, which must override what others ask since the true version is not known.
    link =
        write_metadata_wheel({.name = name, .version = "0"}, m_links.path()).value_or(fs::path());
    m_named[name] = {
        unbuilt_package(
            name, "", source.location,
            m_with_dependencies && std::ranges::count(m_lock.stack.pins.requirements, text) == 0),
        "", source.location};
    requirement.extras.clear();
  } else {
    if (known == m_named.end() || !is_current(known->second)) {
      const LockedPackage* pinned =
          known != m_named.end() ? &known->second.wheel : m_kept.find(name);
      if (pinned != nullptr && pinned->source && pinned->source->location == source.location) {
        source = *pinned->source;
      }
      const PhaseTimer timer(m_context.timings, "sources");
      const Made made = make(name, source, "");
      m_named[name] = made;
    }
    const LockedPackage& wheel = m_named[name].wheel;
    link = m_links.path() / wheel.sha256 / wheel.file;
    if (fs::create_directory(link.parent_path())) {
      fs::create_symlink(m_context.cache().wheel(wheel.sha256), link);
    }
  }
  requirement.source = Source{.location = file_url(link)};
  return requirement.str();
}

const LockedPackage* SourceWheels::named(const std::string& name) const {
  const auto found = m_named.find(name);
  return found != m_named.end() ? &found->second.wheel : nullptr;
}

bool SourceWheels::learn_requirements(const ResolvedPackage& package,
                                      const NetworkSettings& network) {
  if (m_requirements.contains({package.name, package.version})) {
    return false;
  }
  const std::optional<Strings> requirements =
      m_with_dependencies
          ? recorded_requirements(package.sdist.value_or(Download()), network, m_context.cache())
          : Strings();
  m_requirements[{package.name, package.version}] = requirements;
  return requirements && !requirements->empty();
}

std::string SourceWheels::uv_settings(const Strings& names) const {
  std::string text;
  for (const std::string& name : names) {
    text += requirements_setting(name, "", {});
  }
  for (const auto& [release, requirements] : m_requirements) {
    text += requirements ? requirements_setting(release.first, release.second, *requirements) : "";
  }
  return text;
}

LockedPackage SourceWheels::wheel_of_sdist(const ResolvedPackage& package) {
  const std::pair release(package.name, package.version);
  const Download sdist = package.sdist.value_or(Download());
  if (!builds()) {
    const bool is_followed = m_lock.stack.pins.files.contains(package.name);
    LockedPackage unbuilt = unbuilt_package(package.name, package.version, sdist.file,
                                            !m_requirements[release] && !is_followed);
    unbuilt.unbuilt_requirements = m_requirements[release].value_or(Strings());
    return unbuilt;
  }
  if (m_sdists.contains(release) && is_current(m_sdists[release])) {
    return m_sdists[release].wheel;
  }
  if (!is_sha256_hex(sdist.sha256) || !is_word(sdist.file, "._-+!")) {
    throw Error(
        Exit::no,
        fmt::format("{} {} has no wheel that fits, and no source distribution with a SHA-256",
                    package.name, package.version),
        "pin another version");
  }
  Source source = {.location = sdist.file, .pin = sdist.sha256};
  if (const LockedPackage* pinned = m_kept.find(package.name);
      pinned != nullptr && pinned->source && pinned->source->location == source.location) {
    if (pinned->source->pin != source.pin) {
      throw replaced_on_index(source.location, package.name);
    }
    source = *pinned->source;
  }
  const PhaseTimer timer(m_context.timings, "sources");
  const Made made = make(package.name, source, sdist.url);
  // What it requires may depend on where it was built.
  PackageFacts facts;
  read_metadata(Wheel(m_context.cache().wheel(made.wheel.sha256), package.name).metadata(), facts);
  m_has_news |= m_requirements[release].value_or(Strings()) != facts.requirements;
  m_requirements[release] = facts.requirements;
  return (m_sdists[release] = made).wheel;
}

}  // namespace stackpin
