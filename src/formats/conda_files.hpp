#pragma once

#include "formats/project.hpp"

namespace stackpin {

Project read_conda_environment(const ProjectRequest& request);
Project read_pixi_lock(const ProjectRequest& request);

/// One line of an environment file: `channel::name=version=build`.
struct CondaSpec {
  std::string channel;
  std::string name;
  /// All after the name.
  std::string rest;

  static CondaSpec parse(std::string_view text);

  /// Its version as a Python requirement has it, unchecked. Empty for any.
  [[nodiscard]] std::string specifiers() const;
};

/// The Python package that a conda package is, or is part of. Empty unless that is known.
std::string python_name_of_conda(const std::string& name);

bool chooses_cuda(const std::string& conda_name);

}  // namespace stackpin
