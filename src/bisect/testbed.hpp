#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "context/context.hpp"
#include "model/lock.hpp"
#include "smoke/subject.hpp"
#include "store/cache.hpp"

namespace stackpin {

/// Holds one lock's packages at a time, with nothing left of the lock before.
class Testbed {
 public:
  Testbed() = default;
  Testbed(const Testbed&) = delete;
  Testbed& operator=(const Testbed&) = delete;
  virtual ~Testbed() = default;

  /// Its wheels must be in the cache.
  virtual void install(const Lock& lock) = 0;

  [[nodiscard]] virtual Subject subject() const = 0;

  /// Runs its Python in the current folder, with the network.
  virtual ProcessResult run_python(Command command, bool wants_gpu) = 0;
};

/// A Python of this machine that can stand in for the lock's.
std::optional<std::string> find_local_python(const Lock& lock);

/// A virtual environment on this machine. It is quick and needs no engine, but has only the wheels.
std::unique_ptr<Testbed> make_environment_testbed(const std::string& python, const Cache& cache);

/// The lock's real image. Only the layers that changed are built, and those above them loaded.
std::unique_ptr<Testbed> make_image_testbed(const Context& context);

}  // namespace stackpin
