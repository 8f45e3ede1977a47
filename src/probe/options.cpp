#include "probe/options.hpp"

#include <algorithm>

#include "probe/system.hpp"

namespace stackpin::probe {
namespace {

constexpr const char* help = R"(Tell whether this host's GPUs compute correctly.
Usage: stackpin-probe [OPTIONS]

  --burn DURATION    Also keep each GPU at work for this long, such as 90s, 10m or 2h
  --timeout SECONDS  The limit for each GPU, on top of the burn (default: 60)
  --passive          Check health alone. It runs no kernel, so it is safe beside a job
  --list             Describe the host, and run no kernel
  --host-root DIR    Where the host's /dev, /etc, /proc and /sys are mounted
  --whole-host       Every GPU is meant to be visible here, even in a container
  --json             Print one JSON object, on failure too
  --strict           Exit 1 on warnings too
  --version
  -h, --help

Exit status: 0 yes, 1 no, 2 bad usage, 3 could not find out.
)";

/// 0 for what is not a duration.
double parse_duration(std::string_view text) {
  const std::size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  const auto count = static_cast<double>(digits > 7 ? 0 : leading_number(text).value_or(0));
  const std::string_view unit = text.substr(digits);
  if (unit.empty() || unit == "s") {
    return count;
  }
  if (unit == "m") {
    return count * 60;
  }
  return unit == "h" ? count * 3600 : 0;
}

void set_value(Options& options, const std::string& name, const std::string& value) {
  if (name == "--host-root") {
    options.root = value;
    if (!exists(value + "/proc")) {
      options.error = cat("--host-root: '", value, "' has no proc folder");
    }
    return;
  }
  double& seconds = name == "--burn" ? options.burn_seconds : options.timeout_seconds;
  seconds = parse_duration(value);
  if (seconds == 0) {
    options.error = cat(name, ": '", value, "' is not a duration, such as 90s, 10m or 2h");
  }
}

std::string find_conflict(const Options& options) {
  if ((options.list_only || options.passive) && options.burn_seconds > 0) {
    return cat(options.passive ? "--passive" : "--list",
               " runs no kernel, so it cannot go with --burn");
  }
  return options.list_only && options.passive
             ? "--list checks no health, so it cannot go with --passive"
             : "";
}

}  // namespace

Options parse_options(const Strings& arguments) {
  Options options;
  options.json = std::ranges::find(arguments, "--json") != arguments.end();
  for (std::size_t i = 0; i < arguments.size() && options.error.empty(); ++i) {
    const std::string& word = arguments[i];
    const std::string name = split(word, '=').front();
    if (name == "--burn" || name == "--timeout" || name == "--host-root") {
      if (name != word) {
        set_value(options, name, std::string(after(word, "=")));
      } else if (++i < arguments.size()) {
        set_value(options, name, arguments[i]);
      } else {
        options.error = name + " needs a value";
      }
    } else if (word == "--list") {
      options.list_only = true;
    } else if (word == "--passive") {
      options.passive = true;
    } else if (word == "--whole-host") {
      options.whole_host = true;
    } else if (word == "--strict") {
      options.strict = true;
    } else if (word == "--help" || word == "-h") {
      options.answer = help;
    } else if (word == "--version") {
      options.answer = "stackpin-probe " STACKPIN_VERSION "\n";
    } else if (word != "--json") {
      options.error = cat("'", word, "' is not understood here");
    }
  }
  if (options.error.empty()) {
    options.error = find_conflict(options);
  }
  return options;
}

}  // namespace stackpin::probe
