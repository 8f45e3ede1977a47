// stackpin's command line.

#include <algorithm>

#include "cli/parser.hpp"
#include "registry/output.hpp"
#include "sandbox.hpp"
#include "target.hpp"
#include "util/characters.hpp"
#include "util/date.hpp"
#include "workflow/image_names.hpp"

namespace stackpin::fuzz {
namespace {

/// No argument of a real process holds a zero.
Strings arguments_in(const std::string& input) {
  refuse_unless(input.find('\0') == std::string::npos);
  return split(input, '\f');
}

void command_line(const std::string& input) {
  const Strings arguments = arguments_in(input);
  asks_for_json(arguments);
  early_argument(arguments, "--junit");
  const Invocation invocation = parse_command_line(arguments);
  require((invocation.command == nullptr) != invocation.answer.empty());
}

/// This command reads its options as it runs, and then does no more than print.
void cluster_write(const std::string& input) {
  Strings arguments = arguments_in(input);
  refuse_unless(std::ranges::none_of(arguments, [](const std::string& word) {
    return word.starts_with("--output") ||
           (word.starts_with('-') && !word.starts_with("--") && contains(word, "o"));
  }));
  arguments.insert(arguments.begin(), {"cluster", "write"});
  const Invocation invocation = parse_command_line(arguments);
  refuse_unless(invocation.command != nullptr);
  Report report;
  invocation.command->run(report, {report.timings, report.findings});
  require(report.document() != nullptr && !report.document()->empty() &&
          is_utf8(*report.document()));
}

void tags(const std::string& input) {
  StackSource source;
  source.stack.name = "demo";
  source.cell = {"py3.13", {{"python", "3.13"}}};
  for (const ImageReference& name : image_names(source, arguments_in(input))) {
    require(!name.tag.empty());
    must_accept([&] { ImageReference::parse(name.str()); });
  }
}

/// Its path stays in the sandbox.
void output(const std::string& input) {
  const Strings parts = parts_of(input, 2);
  refuse_unless(parts[0].size() == 4);
  const Output place =
      Output::parse(parts[0] + (sandbox() / "out").string() + replace_all(parts[1], "..", ""));
  require(parts[0].starts_with(place.format == Output::Format::oci ? "oci:" : "tar:"));
}

}  // namespace

Parsers command_parsers() {
  return {{"command-line", command_line},
          {"cluster-write", cluster_write},
          {"tags", tags},
          {"output", output},
          {"date", [](const std::string& text) { require(end_of_day(text).size() == 20); }}};
}

}  // namespace stackpin::fuzz
