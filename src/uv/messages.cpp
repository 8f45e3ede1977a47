#include "uv/messages.hpp"

#include <fmt/core.h>

#include "util/programs.hpp"

namespace stackpin {
namespace {

constexpr std::string_view missing_extra = "does not have an extra";

/// Wheels are built for the target, so it does not matter which Python this machine has.
bool is_noise(std::string_view line) {
  return contains(line, "will be used to build dependencies");
}

Error classify_failure(const ProcessResult& result, const std::string& cause,
                       const Interpreter& interpreter) {
  if (contains(cause, "No interpreter found")) {
    return missing_program("python3");
  }
  if (contains(cause, "Couldn't parse requirement")) {
    return {Exit::bad_input, "uv cannot read a requirement:\n" + cause,
            "mend it in the stack file"};
  }
  if (contains(cause, "Failed to build") && !contains(result.err, "No solution found")) {
    return {Exit::no,
            "a source distribution could not tell its dependencies on this machine:\n" +
                last_lines(cause, 25),
            "use a version that has a wheel, or name its archive: NAME @ https://..., which is "
            "built for the target first"};
  }
  // uv calls it "no solution" too when it could not ask an index.
  const bool index_was_closed = contains(cause, "could not be queried") ||
                                contains(cause, "403 Forbidden") ||
                                contains(cause, "network was disabled");
  if (!contains(result.err, "No solution found") || index_was_closed) {
    return {Exit::undetermined, "uv could not finish:\n" + cause,
            "check the network, and the index, proxy and login in your pip and uv settings"};
  }
  return {Exit::no,
          fmt::format("no set of wheels fits Python {} on {} with glibc {}:\n{}",
                      interpreter.python.str(), interpreter.platform.name, interpreter.glibc.str(),
                      cause),
          "loosen or correct one of the requirements named above"};
}

}  // namespace

UvError explain_uv_failure(const ProcessResult& result, const Interpreter& interpreter) {
  Strings lines = split_lines(without_credentials(result.err));
  std::erase_if(lines, [](const std::string& line) {
    return is_noise(line) || trim(line).empty() || contains(line, "No solution found");
  });
  std::string cause = replace_all(join(lines, "\n"), "\n         ", "\n");
  for (const std::string_view label : {"error: ", "  cause: "}) {
    cause.erase(0, cause.starts_with(label) ? label.size() : 0);
  }
  return {classify_failure(result, cause, interpreter), cause};
}

Strings UvError::packages_without_wheels() const {
  constexpr std::string_view mark = "Wheels are required for `";
  Strings names;
  for (std::size_t at = 0; (at = m_explanation.find(mark, at)) != std::string::npos;) {
    at += mark.size();
    names.push_back(m_explanation.substr(at, m_explanation.find('`', at) - at));
  }
  return names;
}

bool UvError::has_conflicting_urls() const {
  return contains(m_explanation, "conflicting URLs");
}

Strings warnings_of_uv(const ProcessResult& result) {
  constexpr std::string_view label = "warning: ";
  Strings warnings;
  for (const std::string& line : split_lines(without_credentials(result.err))) {
    if (line.starts_with(label) && !is_noise(line)) {
      warnings.push_back(line.substr(label.size()));
    }
  }
  return warnings;
}

void refuse_unknown_extras(const Strings& warnings, const Strings& requirements) {
  for (const std::string& warning : warnings) {
    if (!contains(warning, missing_extra)) {
      continue;
    }
    for (const std::string& text : requirements) {
      const Requirement requirement = Requirement::parse(text);
      for (const std::string& extra : requirement.extras) {
        if (contains(warning, "`" + requirement.name + "==") &&
            contains(warning, "does not have an extra named `" + extra + "`")) {
          throw Error(Exit::no, fmt::format("{}: {}", text, warning),
                      "correct the extra, or ask for a version that has it");
        }
      }
    }
  }
}

bool says_extra_is_missing(std::string_view warning, const std::string& package) {
  return contains(warning, missing_extra) && contains(warning, "`" + package + "==");
}

bool says_package_is_missing(std::string_view text, const Requirement& requirement) {
  return contains(text, requirement.name + " was not found");
}

bool says_version_is_missing(std::string_view text, const Requirement& requirement) {
  return contains(text, "no version of " + requirement.name + requirement.specifiers);
}

}  // namespace stackpin
