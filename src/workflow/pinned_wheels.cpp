#include "workflow/pinned_wheels.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "audit/outlines.hpp"
#include "sources/source_wheel.hpp"
#include "util/console.hpp"
#include "util/interrupt.hpp"
#include "uv/addresses.hpp"

namespace stackpin {

PinnedWheels::PinnedWheels(const Lock& lock, const Context& context)
    : m_lock(lock), m_context(context), m_settings(index_settings_for(lock.stack)) {}

LockedPackage PinnedWheels::choose_file(const PinnedPackage& pin) {
  if (pin.source) {
    return pin.source->is_wheel()
               ? make_wheel(m_lock, {pin.name, *pin.source}, m_context)
               : unbuilt_package(pin.name, pin.version, pin.source->location, false);
  }
  const Interpreter interpreter = Interpreter::of(m_lock);
  const auto best = std::ranges::max_element(
      pin.wheels, {}, [&](const PinnedFile& wheel) { return rank_wheel(wheel.name, interpreter); });
  if (best == pin.wheels.end() || !rank_wheel(best->name, interpreter)) {
    if (pin.sdist) {
      return unbuilt_package(pin.name, pin.version, pin.sdist->name, false);
    }
    if (!pin.wheels.empty()) {
      throw Error(Exit::no,
                  fmt::format("{} has {}, and no wheel of {} for glibc {}", m_lock.stack.name,
                              best->name, pin.name, m_lock.glibc.str()),
                  "use a newer system, or lock an older version");
    }
  } else if (!best->sha256.empty()) {
    m_files[best->sha256] = {best->name, best->url, best->sha256, best->size};
    return {pin.name, pin.version, best->name, best->size.value_or(0), best->sha256};
  } else if (!best->url.empty()) {
    warn(fmt::format("{} has no SHA-256 of {}, so this reads whatever its address serves",
                     m_lock.stack.name, best->name));
    return make_wheel(m_lock, {pin.name, {Source::Kind::url, best->url}}, m_context);
  }
  return {
      .name = pin.name,
      .version = pin.version,
      .facts = WheelFacts{.unreadable = {{"its wheel", "the lock lists no file with a SHA-256"}}}};
}

void PinnedWheels::find_on_indexes(const std::vector<LockedPackage>& packages) {
  for (const Download& file :
       packages.empty() ? std::vector<Download>() : find_addresses(m_lock, packages, m_settings)) {
    m_files.at(file.sha256).url = file.url;
  }
}

std::vector<LockedPackage> PinnedWheels::choose(const std::vector<PinnedPackage>& pins) {
  const Cache& cache = m_context.cache();
  // An installer on a machine of today has a late patch release.
  const MarkerValues values = {{3, m_lock.stack.python.part(1), 99},
                               std::string(m_lock.stack.platform.machine)};
  std::vector<LockedPackage> packages;
  for (const PinnedPackage& pin : pins) {
    if (reduce_marker(pin.marker, values)) {
      packages.push_back(choose_file(pin));
    }
  }
  // Poetry's locks and PyTorch's index give no sizes. A record keeps each, as one does the facts.
  const auto size_key = [](const LockedPackage& package) { return "size 1 " + package.sha256; };
  std::vector<LockedPackage> unsized;
  for (LockedPackage& package : packages) {
    if (package.size == 0 && !package.sha256.empty()) {
      package.size = shipped_outline(package).value_or(Outline()).size;
      if (package.size == 0 && !cache.read_record(size_key(package))) {
        unsized.push_back(package);
      }
    }
  }
  std::vector<LockedPackage> absent = unsized;
  std::erase_if(absent,
                [&](const LockedPackage& each) { return fs::exists(cache.wheel(each.sha256)); });
  {
    const PhaseTimer timer(m_context.timings, "fetch");
    fetch(locate(absent));
  }
  for (const LockedPackage& package : unsized) {
    cache.write_record(size_key(package),
                       std::to_string(fs::file_size(cache.wheel(package.sha256))));
  }
  for (LockedPackage& package : packages) {
    if (package.size == 0 && !package.sha256.empty()) {
      package.size = parse_unsigned(cache.read_record(size_key(package)).value_or("")).value_or(0);
    }
  }
  return packages;
}

WheelDownloads PinnedWheels::locate(const std::vector<LockedPackage>& packages) {
  std::vector<LockedPackage> unplaced;
  std::ranges::copy_if(packages, std::back_inserter(unplaced), [&](const LockedPackage& package) {
    return m_files.at(package.sha256).url.empty();
  });
  try {
    find_on_indexes(unplaced);
  } catch (const Error& error) {
    throw error.at(m_lock.stack.name);
  }
  WheelDownloads downloads = {.network = m_settings.network};
  for (const LockedPackage& package : packages) {
    downloads.files.push_back(m_files.at(package.sha256));
    m_located[package.sha256] = package;
  }
  return downloads;
}

void PinnedWheels::fetch(const WheelDownloads& downloads) {
  const Cache& cache = m_context.cache();
  m_fetched.insert(m_fetched.end(), downloads.files.begin(), downloads.files.end());
  try {
    download_wheels(downloads, cache);
  } catch (const Error& error) {
    throw_if_interrupted();
    std::vector<LockedPackage> missing;
    for (const Download& file : downloads.files) {
      if (!fs::exists(cache.wheel(file.sha256))) {
        missing.push_back(m_located.at(file.sha256));
      }
    }
    try {
      find_on_indexes(missing);
      download_wheels(locate(missing), cache);
    } catch (const Error&) {
      throw_if_interrupted();
      throw error.at(m_lock.stack.name);
    }
  }
}

void PinnedWheels::discard_fetched() const {
  for (const Download& file : m_fetched) {
    fs::remove(m_context.cache().wheel(file.sha256));
  }
}

}  // namespace stackpin
