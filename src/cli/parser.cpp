#include "cli/parser.hpp"

#include <fmt/core.h>
#include <CLI/CLI.hpp>

#include <algorithm>
#include <array>

#include "engine/names.hpp"
#include "util/spelling.hpp"

namespace stackpin {
namespace {

struct CommandEntry {
  const char* name;
  const char* purpose;
  const char* example;
  std::unique_ptr<Subcommand> (*make)();
};

constexpr std::array<CommandEntry, 25> commands = {{
    {"init", "Start a stack file", "init jax-cuda12", make_init_command},
    {"list", "List the shipped stacks", "list", make_list_command},
    {"lock", "Pin a stack's versions and hashes", "lock stack.toml --check", make_lock_command},
    {"add", "Add packages to a stack file, and lock", "add stack.toml optax", make_add_command},
    {"remove", "Remove packages from a stack file, and lock", "remove stack.toml optax",
     make_remove_command},
    {"why", "Tell who needs a package, and what holds it back", "why jax-cpu numpy",
     make_why_command},
    {"outdated", "List newer versions, and whether they fit the target", "outdated stack.toml",
     make_outdated_command},
    {"audit", "Tell without a GPU whether the code will run on one",
     "audit uv.lock --gpu H100 --driver 550", make_audit_command},
    {"fetch", "Fill the cache for offline use", "fetch stack.toml", make_fetch_command},
    {"bundle", "Write every input of a lock into one file",
     "bundle stack.toml -o trainer.bundle.tar", make_bundle_command},
    {"dockerfile", "Write a Dockerfile with hashed requirements", "dockerfile stack.toml -o docker",
     make_dockerfile_command},
    {"build", "Assemble the image, with no daemon", "build jax-cpu --load", make_build_command},
    {"run", "Run a command in a stack's image, with its GPUs", "run stack.toml -- python train.py",
     make_run_command},
    {"venv", "Install a stack's wheels in a virtual environment", "venv stack.toml .venv",
     make_venv_command},
    {"test", "Run the smoke tests in an image or an environment", "test jax-cuda12 --device cpu",
     make_test_command},
    {"verify", "Check where an image has passed its tests",
     "verify registry.example/train:1 --gpu H100 --key cosign.pub", make_verify_command},
    {"promote", "Verify an image, and copy it to a new name",
     "promote registry.example/train:1 registry.example/train:stable", make_promote_command},
    {"doctor", "Tell whether this host's GPUs work, and whether a stack runs here",
     "doctor jax-cuda12", make_doctor_command},
    {"matrix", "Print a stack's matrix for GitHub or GitLab", "matrix fbgemm-build --format github",
     make_matrix_command},
    {"diff", "Compare two locks: versions, size, GPUs and driver",
     "diff old.lock.json stack.lock.json --format markdown", make_diff_command},
    {"bisect", "Find which upgrades between two locks break a command",
     "bisect good.lock.json bad.lock.json -- python -m pytest", make_bisect_command},
    {"cluster", "Write, submit and judge jobs that validate many nodes",
     "cluster write job registry.example/train:1 --instance p5.48xlarge", make_cluster_command},
    {"export", "Write the lock as requirements, a pylock.toml or an SBOM",
     "export jax-cpu -o sbom.json", make_export_command},
    {"cache", "Show the cache's size, or prune it", "cache --prune 20GB", make_cache_command},
    {"completions", "Print the completion script for bash, zsh or fish", "completions bash",
     make_completions_command},
}};

Error usage_error(const CLI::App& app, const CLI::ParseError& error) {
  const CLI::App& scope = app.get_subcommands().empty() ? app : *app.get_subcommands().front();
  const std::string see_help =
      fmt::format("see `stackpin {}--help`", &scope == &app ? "" : scope.get_name() + " ");
  const Strings unknown = app.remaining(true);
  if (unknown.empty()) {
    return {Exit::bad_input, error.what(), see_help};
  }
  Strings spellings;
  for (const CLI::App* command : scope.get_subcommands({})) {
    spellings.push_back(command->get_name());
  }
  for (const CLI::Option* option : scope.get_options()) {
    for (const std::string& name : option->get_lnames()) {
      spellings.push_back("--" + name);
    }
  }
  const std::string word = unknown[0].substr(0, unknown[0].find('='));
  return {Exit::bad_input, fmt::format("'{}' is not understood here", word),
          suggest(word, spellings, see_help)};
}

std::size_t index_of_choice(const std::string& text, const std::string& noun,
                            const Strings& choices) {
  const auto found = std::ranges::find(choices, text);
  if (found == choices.end()) {
    throw Error(Exit::bad_input, fmt::format("unknown {} '{}'", noun, text),
                suggest(text, choices));
  }
  return static_cast<std::size_t>(found - choices.begin());
}

Strings single_arguments(const CLI::App& command) {
  Strings values;
  for (const CLI::Option* option : command.get_options()) {
    if (option->get_positional() && option->get_expected_max() == 1 && !option->empty()) {
      values.push_back(option->results().front());
    }
  }
  return values;
}

/// Every command, with its options declared.
struct Grammar {
  CLI::App app{"Pin, build and test ML stacks for the GPUs that they must run on.", "stackpin"};
  Invocation invocation;
  std::map<std::string, std::unique_ptr<Subcommand>> made;
  /// By command_name().
  std::map<std::string, Strings*> remainders;

  Grammar() {
    app.set_version_flag("--version", "stackpin " STACKPIN_VERSION);
    app.require_subcommand(0, 1);
    app.footer("Exit status: 0 yes, 1 no, 2 bad usage or input, 3 could not find out.");
    add_common_flags(app);
    for (const CommandEntry& entry : commands) {
      CLI::App& scope = *app.add_subcommand(entry.name, entry.purpose);
      scope.footer(fmt::format("Example:\n  stackpin {}", entry.example));
      Options options(scope, invocation.engine);
      made[entry.name] = entry.make();
      made[entry.name]->declare(options);
      remainders[command_name({entry.name})] = options.remainder();
      add_common_flags(scope);
    }
  }

  void add_common_flags(CLI::App& scope) {
    // main() looks for these three itself, since they also apply when the parse fails.
    scope.add_flag("--json")->description("Print one JSON object, on failure too");
    scope.add_option("--junit")
        ->description("Also write the result as JUnit XML")
        ->type_name("FILE");
    scope.add_option("--html")
        ->description("Also write the result as a web page")
        ->type_name("FILE");
    scope.add_flag_callback("-q,--quiet", [this] { invocation.quiet = true; }, "Show no progress");
    scope.add_flag_callback(
        "--strict", [this] { invocation.strict = true; }, "Exit 1 on warnings too");
  }
};

CommandUsage usage_of(const CLI::App& scope, const std::string& name) {
  CommandUsage usage = {name, scope.get_description()};
  for (const CLI::Option* option : scope.get_options()) {
    const Strings& short_names = option->get_snames();
    usage.options.push_back({option->get_name(), short_names.empty() ? "" : "-" + short_names[0],
                             option->get_items_expected_max() > 0 ? option->get_type_name() : "",
                             option->get_description()});
  }
  return usage;
}

}  // namespace

void Options::stack_argument(std::string& target) {
  required_argument("STACK", target, "A stack file, or the name of a shipped stack");
}

void Options::required_argument(const std::string& name, std::string& target,
                                const std::string& help) {
  m_app.add_option(name, target, help)->required()->type_name("");
}

void Options::remaining_arguments(const std::string& name, Strings& target,
                                  const std::string& help) {
  m_app.add_option(name, target, help)->type_name("");
  m_remainder = &target;
}

void Options::flag(const std::string& names, bool& target, const std::string& help) {
  m_app.add_flag(names, target, help);
}

void Options::option(const std::string& names, const std::string& value, std::string& target,
                     const std::string& help) {
  m_app.add_option(names, target, help)->type_name(value);
}

void Options::option(const std::string& names, const std::string& value,
                     std::optional<std::string>& target, const std::string& help) {
  m_app
      .add_option_function<std::string>(
          names, [&target](const std::string& text) { target = text; }, help)
      ->type_name(value);
}

void Options::choice(const std::string& names, const std::string& noun, const Strings& choices,
                     const std::function<void(std::size_t)>& take, const std::string& help) {
  const auto parse = [=](const std::string& text) {
    // A script's empty variable leaves an option at its default.
    if (!text.empty() || !names.starts_with('-')) {
      take(index_of_choice(text, noun, choices));
    }
  };
  m_app.add_option_function<std::string>(names, parse, help)->type_name(join(choices, "|"));
}

void Options::choice(const std::string& names, const std::string& noun, const Strings& choices,
                     std::string& target, const std::string& help) {
  choice(names, noun, choices, [=, &target](std::size_t index) { target = choices[index]; }, help);
}

void Options::choice_argument(const std::string& name, const Strings& choices, std::string& target,
                              const std::string& help) {
  choice(name, lowercase(name), choices, target, help);
  m_app.get_option(name)->required();
}

void Options::device(DeviceChoice& target) {
  choice("--device", "device", {"auto", "cpu", "gpu"}, target,
         "Where the checks must run; gpu is any accelerator (default: auto)");
}

void Options::engine() {
  choice("--engine", "engine", engine_names(), m_engine,
         "Where one is needed (default: the first that answers)");
}

void Options::positive_number(const std::string& names, const std::string& value,
                              std::size_t& target, const std::string& help) {
  const auto parse = [&target, names](const std::string& text) {
    target = parse_unsigned(text).value_or(0);
    if (target == 0 || target > 1'000'000) {
      throw CLI::ValidationError(names,
                                 fmt::format("'{}' is not a number from 1 to 1000000", text));
    }
  };
  m_app.add_option_function<std::string>(names, parse, help)->type_name(value);
}

void Options::repeatable(const std::string& names, const std::string& value, Strings& target,
                         const std::string& help) {
  m_app.add_option(names, target, help)->type_name(value)->allow_extra_args(false);
}

bool asks_for_json(const Strings& arguments) {
  const auto end = std::ranges::find(arguments, "--");
  return std::find(arguments.begin(), end, "--json") != end;
}

std::optional<std::string> early_argument(const Strings& arguments, const std::string& option) {
  std::optional<std::string> value;
  for (std::size_t i = 0; i < arguments.size() && arguments[i] != "--"; ++i) {
    if (arguments[i].starts_with(option + "=")) {
      value = arguments[i].substr(option.size() + 1);
    } else if (arguments[i] == option) {
      const bool has_value = i + 1 < arguments.size() && !arguments[i + 1].starts_with('-');
      value = has_value ? arguments[i + 1] : "";
    }
  }
  return value;
}

std::string command_name(const Strings& arguments) {
  std::string_view before;
  for (const std::string& word : arguments) {
    // Only these options take a value before the command.
    if (before != "--junit" && before != "--html" &&
        std::ranges::count(commands, word, &CommandEntry::name) > 0) {
      return "stackpin." + word;
    }
    before = word;
  }
  return "stackpin";
}

std::vector<CommandUsage> describe_usage() {
  const Grammar grammar;
  std::vector<CommandUsage> usages = {usage_of(grammar.app, "")};
  for (const CLI::App* command : grammar.app.get_subcommands({})) {
    usages.push_back(usage_of(*command, command->get_name()));
  }
  return usages;
}

Invocation parse_command_line(const Strings& arguments) {
  if (!arguments.empty() && arguments[0] == "help") {
    return parse_command_line(arguments.size() > 1 ? Strings{arguments[1], "--help"}
                                                   : Strings{"--help"});
  }
  Grammar grammar;
  CLI::App& app = grammar.app;
  Invocation& invocation = grammar.invocation;
  Strings* remainder = grammar.remainders[command_name(arguments)];
  // CLI11 would take an argument in brackets for a list, so it never sees another program's.
  const auto end = remainder != nullptr ? std::ranges::find(arguments, "--") : arguments.end();
  try {
    app.parse(Strings(std::make_reverse_iterator(end), arguments.rend()));
  } catch (const CLI::CallForVersion& version) {
    invocation.answer = std::string(version.what()) + "\n";
    return std::move(invocation);
  } catch (const CLI::Success&) {
    invocation.answer = app.help();
    return std::move(invocation);
  } catch (const CLI::ParseError& error) {
    throw usage_error(app, error);
  }
  if (app.get_subcommands().empty()) {
    throw Error(Exit::bad_input, "no command was given", "see `stackpin --help`");
  }
  if (remainder != nullptr && end != arguments.end()) {
    remainder->insert(remainder->end(), end + 1, arguments.end());
  }
  const CLI::App& chosen = *app.get_subcommands().front();
  invocation.inputs = single_arguments(chosen);
  invocation.command = std::move(grammar.made.at(chosen.get_name()));
  return std::move(invocation);
}

}  // namespace stackpin
