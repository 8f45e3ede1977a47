#pragma once

#include <string>

#include "model/lock.hpp"
#include "model/paths.hpp"

namespace stackpin {

/// Where wheels are installed: our own environment, or that of a parent image.
struct InstallPlace {
  std::string python = paths::python;
  std::string site_packages = paths::site_packages;
  /// The folders on the way there, or in the prefix, that are links or are not root's.
  Folders folders;

  static InstallPlace of(const Lock& lock);

  [[nodiscard]] std::string prefix() const;
  [[nodiscard]] std::string scripts() const { return prefix() + "/bin"; }
  [[nodiscard]] std::string headers() const;

  /// For the inputs of a layer. Empty for our own environment.
  [[nodiscard]] std::string identity() const;

  bool operator==(const InstallPlace&) const = default;
};

}  // namespace stackpin
