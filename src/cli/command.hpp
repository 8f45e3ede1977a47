#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>

#include "context/context.hpp"
#include "report/report.hpp"

namespace CLI {
class App;
}

namespace stackpin {

enum class DeviceChoice : std::uint8_t;

/// Where a command declares what it takes. It keeps CLI11, which is slow to compile, in one file.
/// `names` is "-o,--output", and `value` is what help calls the option's value.
class Options {
 public:
  Options(CLI::App& app, std::string& engine) : m_app(app), m_engine(engine) {}

  void stack_argument(std::string& target);
  void required_argument(const std::string& name, std::string& target, const std::string& help);
  /// `target` is a string, or an optional one where an empty argument differs from none.
  template <typename Text>
  void optional_argument(const std::string& name, Text& target, const std::string& help) {
    option(name, "", target, help);
  }
  /// All that follow the other arguments. After `--` they may start with a dash.
  void remaining_arguments(const std::string& name, Strings& target, const std::string& help);
  void flag(const std::string& names, bool& target, const std::string& help);
  void option(const std::string& names, const std::string& value, std::string& target,
              const std::string& help);
  void option(const std::string& names, const std::string& value,
              std::optional<std::string>& target, const std::string& help);
  void positive_number(const std::string& names, const std::string& value, std::size_t& target,
                       const std::string& help);
  void repeatable(const std::string& names, const std::string& value, Strings& target,
                  const std::string& help);

  /// One of `choices`. `noun` is what an error calls it.
  void choice(const std::string& names, const std::string& noun, const Strings& choices,
              std::string& target, const std::string& help);
  /// The same, where `choices` names the values of an enum in their order.
  template <typename Enum>
    requires std::is_enum_v<Enum>
  void choice(const std::string& names, const std::string& noun, const Strings& choices,
              Enum& target, const std::string& help) {
    choice(
        names, noun, choices, [&target](std::size_t index) { target = static_cast<Enum>(index); },
        help);
  }
  void choice_argument(const std::string& name, const Strings& choices, std::string& target,
                       const std::string& help);
  void device(DeviceChoice& target);
  /// Its value goes into the command's Context.
  void engine();

  /// What remaining_arguments() was given, if it was called.
  [[nodiscard]] Strings* remainder() const { return m_remainder; }

 private:
  void choice(const std::string& names, const std::string& noun, const Strings& choices,
              const std::function<void(std::size_t)>& take, const std::string& help);

  CLI::App& m_app;
  std::string& m_engine;
  Strings* m_remainder = nullptr;
};

template <typename Parse>
auto parse_if_given(const std::optional<std::string>& text, Parse parse) {
  return text ? std::optional(parse(*text)) : std::nullopt;
}

enum class OutputFormat : std::uint8_t { text, json, markdown };

/// One command. run() fills in the report and prints nothing to stdout.
class Subcommand {
 public:
  Subcommand() = default;
  Subcommand(const Subcommand&) = delete;
  Subcommand& operator=(const Subcommand&) = delete;
  virtual ~Subcommand() = default;

  virtual void declare(Options& options) = 0;
  /// `context` reports to `report`.
  virtual void run(Report& report, const Context& context) = 0;

  /// Told before run() that standard output is for one JSON object alone.
  virtual void reserve_stdout() {}

  /// What the command's own options ask for. --json goes before it.
  [[nodiscard]] virtual OutputFormat output_format() const { return OutputFormat::text; }
};

std::unique_ptr<Subcommand> make_init_command();
std::unique_ptr<Subcommand> make_list_command();
std::unique_ptr<Subcommand> make_lock_command();
std::unique_ptr<Subcommand> make_add_command();
std::unique_ptr<Subcommand> make_remove_command();
std::unique_ptr<Subcommand> make_why_command();
std::unique_ptr<Subcommand> make_outdated_command();
std::unique_ptr<Subcommand> make_run_command();
std::unique_ptr<Subcommand> make_venv_command();
std::unique_ptr<Subcommand> make_audit_command();
std::unique_ptr<Subcommand> make_fetch_command();
std::unique_ptr<Subcommand> make_dockerfile_command();
std::unique_ptr<Subcommand> make_build_command();
std::unique_ptr<Subcommand> make_test_command();
std::unique_ptr<Subcommand> make_bundle_command();
std::unique_ptr<Subcommand> make_verify_command();
std::unique_ptr<Subcommand> make_promote_command();
std::unique_ptr<Subcommand> make_doctor_command();
std::unique_ptr<Subcommand> make_matrix_command();
std::unique_ptr<Subcommand> make_diff_command();
std::unique_ptr<Subcommand> make_bisect_command();
std::unique_ptr<Subcommand> make_cluster_command();
std::unique_ptr<Subcommand> make_export_command();
std::unique_ptr<Subcommand> make_cache_command();
std::unique_ptr<Subcommand> make_completions_command();

}  // namespace stackpin
