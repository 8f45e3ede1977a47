#pragma once

#include <mutex>
#include <optional>
#include <vector>

#include "layers/environment.hpp"
#include "util/process.hpp"
#include "util/temporary.hpp"

namespace stackpin {

/// Just enough of an image's Python to compile with, run on this machine by the image's own
/// loader. So the bytecode is that Python's, with no engine, root or namespace. Another
/// processor's runs under QEMU.
class PythonRuntime {
 public:
  /// `layers` hold the Python and its C library. None is read until a command is asked for.
  PythonRuntime(std::vector<Layer> layers, ImagePython python, Platform platform,
                const Cache& cache);

  /// Differs whenever its output might.
  [[nodiscard]] const std::string& identity() const { return m_identity; }

  [[nodiscard]] const Version& series() const { return m_python.series; }

  /// Safe on several threads.
  Command command(const Strings& arguments);

 private:
  [[nodiscard]] Layer gather() const;
  void unpack();

  std::vector<Layer> m_layers;
  ImagePython m_python;
  Platform m_platform;
  const Cache& m_cache;
  std::string m_identity;
  std::mutex m_mutex;
  std::optional<TemporaryFolder> m_folder;
  fs::path m_root;
};

}  // namespace stackpin
