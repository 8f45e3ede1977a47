#pragma once

#include <memory>

#include "context/context.hpp"
#include "model/lock.hpp"
#include "registry/output.hpp"
#include "smoke/subject.hpp"

namespace stackpin {

/// Puts packages in a container that has no network, no device and none of the user's files. Each
/// Subject serves until the next is asked for.
class ImportSandbox {
 public:
  /// Throws unless there is an engine.
  explicit ImportSandbox(const Context& context);

  /// The lock's image, without its [[copy]] sections.
  Subject of_lock(Lock lock);

  /// `lock` as stackpin would make it, with the Debian packages that its wheels need.
  Lock with_needed_system(Lock lock);

  /// `reference` is spelled as a stack's `base` is.
  Subject of_image(const std::string& reference);

  /// An environment of this machine, read-only, with its Python and the system's libraries.
  Subject of_environment(const fs::path& folder);

 private:
  Subject load(const Image& image);

  /// What building an image has to say is not about imports.
  std::vector<Finding> m_of_building;
  Context m_context;
  Engine m_engine;
  std::unique_ptr<TemporaryImage> m_image;
};

/// Whether it is of requirements alone, for which the sandbox must choose a base.
bool names_no_base(const Lock& lock);

}  // namespace stackpin
