#pragma once

#include <optional>
#include <string>

#include "engine/devices.hpp"
#include "engine/engine.hpp"
#include "util/process.hpp"

namespace stackpin {

/// What is tested: an image in an engine, or a Python environment on this machine.
class Subject {
 public:
  static Subject image(const std::string& name, const std::string& wanted_engine);
  static Subject environment(const fs::path& folder);

  [[nodiscard]] const std::string& name() const { return m_name; }
  [[nodiscard]] bool is_image() const { return m_engine.has_value(); }

  /// None for an environment.
  [[nodiscard]] const std::optional<Engine>& engine() const { return m_engine; }

  /// Variables for every later run, beside those set before.
  void set_variables(std::map<std::string, std::string> variables) {
    variables.merge(m_variables);
    m_variables = std::move(variables);
  }

  [[nodiscard]] const std::map<std::string, std::string>& variables() const { return m_variables; }

  /// For the containers of every later run, until attach() sets its own.
  void set_engine_flags(Strings flags) { m_engine_flags = std::move(flags); }

  [[nodiscard]] const Strings& engine_flags() const { return m_engine_flags; }

  /// Runs the subject's Python with `command`'s arguments.
  ProcessResult run_python(Command command);

  /// Gives later runs the host's devices. If that cannot be done, it returns the cause.
  std::optional<std::string> attach(Accelerator accelerator, bool host_has_it);

 private:
  Subject(std::string name, std::string python, std::optional<Engine> engine)
      : m_name(std::move(name)), m_python(std::move(python)), m_engine(std::move(engine)) {}

  std::string m_name;
  std::string m_python;
  std::optional<Engine> m_engine;
  Strings m_engine_flags;
  std::map<std::string, std::string> m_variables;
};

}  // namespace stackpin
