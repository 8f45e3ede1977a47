#pragma once

#include <optional>
#include <string>

#include "context/context.hpp"
#include "report/results.hpp"

namespace stackpin {

/// Writes a build context into `chosen_folder`, by default dockerfiles/NAME.
DockerfileResult write_dockerfile(Lock lock, const std::optional<std::string>& chosen_folder,
                                  bool asks_for_wheels, const Context& context);

}  // namespace stackpin
