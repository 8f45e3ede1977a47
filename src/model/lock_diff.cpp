#include "model/lock_diff.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace stackpin {
namespace {

using Kind = PinChange::Kind;

struct Pin {
  std::string version;
  /// What tells two pins of one version apart, the most readable first.
  Strings details;
};

using Pins = std::map<std::string, Pin>;

Pins pins_of(const Lock& lock, Kind kind) {
  Pins pins;
  if (lock.stack.name.empty()) {
    return pins;
  }
  switch (kind) {
    case Kind::wheel:
      for (const LockedPackage& package : lock.packages) {
        if (package.is_of_conda()) {
          continue;
        }
        pins[package.name] = {
            package.version,
            {package.file, package.source ? fmt::format("source {:.12}", package.source->pin) : "",
             fmt::format("sha256 {:.12}", package.sha256), package.sha256}};
      }
      break;
    case Kind::conda:
      for (const CondaPackage& package : lock.conda) {
        pins[package.name] = {package.version, {package.build, package.file, package.sha256}};
      }
      break;
    case Kind::system:
      for (const auto& [name, package] : lock.system) {
        pins[name] = {package.version,
                      package.sha256.empty()
                          ? Strings()
                          : Strings{fmt::format("sha256 {:.12}", package.sha256), package.sha256}};
      }
      break;
    case Kind::python:
      pins["python"] = {lock.python_version().str()};
      break;
    case Kind::base: {
      const std::string id = lock.base ? lock.base->id : "not pinned";
      pins["base"] = {lock.stack.base, {id.substr(0, 19), id}};
      if (const auto& plugin = lock.fabric) {
        pins["fabric-plugin"] = {plugin->version ? plugin->version->str() : "unknown",
                                 {fmt::format("sha256 {:.12}", plugin->sha256), plugin->sha256}};
      }
    }
  }
  return pins;
}

PinChange compare(Kind kind, const std::string& name, const Pin& before, const Pin& after) {
  if (before.version == after.version) {
    const auto [old, now] = std::ranges::mismatch(before.details, after.details);
    if (old != before.details.end() && now != after.details.end()) {
      const auto with = [&](const std::string& detail) {
        return detail.empty() ? before.version : fmt::format("{} ({})", before.version, detail);
      };
      return {kind, name, with(*old), with(*now)};
    }
  }
  return {kind, name, before.version, after.version};
}

/// The same for equal diffs, and seldom for others.
std::string outline_of(const LockDiff& diff) {
  std::string text = fmt::format("{} {}", diff.before.download_size, diff.after.download_size);
  for (const PinChange& pin : diff.pins) {
    text += pin.str();
  }
  return text;
}

}  // namespace

std::string PinChange::str() const {
  const std::string where =
      kind == Kind::conda || kind == Kind::system ? fmt::format(" ({})", name_of(kind)) : "";
  if (from.empty() || to.empty()) {
    return fmt::format("{} {} {}{}{}", from.empty() ? "added" : "removed", name, from, to, where);
  }
  return fmt::format("{} {} -> {}{}", name, from, to, where);
}

const char* name_of(PinChange::Kind kind) {
  constexpr std::array names = {"wheel", "conda", "system", "python", "base"};
  return names.at(static_cast<std::size_t>(kind));
}

std::vector<PinChange> compare_pins(const Lock& before, const Lock& after) {
  std::vector<PinChange> changes;
  for (const Kind kind : {Kind::python, Kind::base, Kind::wheel, Kind::conda, Kind::system}) {
    Pins old = pins_of(before, kind);
    Pins now = pins_of(after, kind);
    for (const auto& entry : old) {
      now.try_emplace(entry.first);
    }
    for (const auto& [name, pin] : now) {
      if (PinChange change = compare(kind, name, old[name], pin); change.from != change.to) {
        changes.push_back(std::move(change));
      }
    }
  }
  return changes;
}

std::string GpuChange::title() const {
  return models.empty() ? architecture : fmt::format("{} ({})", architecture, join_some(models, 3));
}

const char* name_of(GpuChange::Kind kind) {
  constexpr std::array names = {"lost", "gained", "changed"};
  return names.at(static_cast<std::size_t>(kind));
}

std::vector<std::pair<std::string, LockDiff>> group_alike(const std::vector<Comparison>& all) {
  const bool has_platforms = std::ranges::any_of(
      all, [&](const Comparison& each) { return each.platform != all[0].platform; });
  std::vector<std::pair<std::string, LockDiff>> groups;
  std::vector<Strings> labels;
  std::map<std::string, std::vector<std::size_t>> groups_by_outline;
  for (const Comparison& each : all) {
    std::vector<std::size_t>& alike = groups_by_outline[outline_of(each.diff)];
    auto group =
        std::ranges::find_if(alike, [&](std::size_t i) { return groups[i].second == each.diff; });
    if (group == alike.end()) {
      group = alike.insert(group, groups.size());
      groups.emplace_back("", each.diff);
      labels.emplace_back();
    }
    labels[*group].emplace_back(trim(each.cell + (has_platforms ? " " + each.platform : "")));
  }
  for (std::size_t i = 0; i < groups.size(); ++i) {
    groups[i].first = join_some(labels[i], 6);
  }
  return groups;
}

}  // namespace stackpin
