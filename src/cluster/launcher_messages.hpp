#pragma once

#include <string>
#include <string_view>

namespace stackpin::cluster {

/// What mpirun, srun, the shell or the loader says of a process that ended badly. A rank may die
/// after rank 0 has printed all the results, and only these lines then tell.
struct LauncherMessages {
  /// The first line of each kind.
  std::string killed;
  std::string failed;

  void take(std::string_view line);
};

}  // namespace stackpin::cluster
