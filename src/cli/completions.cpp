#include <algorithm>

#include "cli/parser.hpp"
#include "formats/stack_source.hpp"

namespace stackpin {
namespace {

// Each script asks `stackpin completions SHELL -- WORD...` at every press of Tab, so none can fall
// behind the program. The answer has a line for each candidate, with a tab before its description.
// A last line of `any_file` asks the shell to add the names of files.
constexpr const char* any_file = ":files";

constexpr const char* bash_script = R"(_stackpin() {
  local line
  COMPREPLY=()
  while IFS= read -r line; do
    if [[ $line == :files ]]; then
      compopt -o filenames 2>/dev/null
      mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -f -- "$2")
    else
      COMPREPLY+=("${line%%$'\t'*}")
    fi
  done < <("$1" completions bash -- "${COMP_WORDS[@]:1:COMP_CWORD-1}" "$2" 2>/dev/null)
}
complete -F _stackpin stackpin
)";

constexpr const char* zsh_script = R"zsh(#compdef stackpin
_stackpin() {
  local line
  local -a described
  for line in "${(@f)$(${words[1]} completions zsh -- "${(@)words[2,CURRENT]}" 2>/dev/null)}"; do
    case $line in
      :files) _files ;;
      ?*) described+=("${line/$'\t'/:}") ;;
    esac
  done
  _describe stackpin described
}
if [[ ${funcstack[1]} == _stackpin ]]; then _stackpin; else compdef _stackpin stackpin; fi
)zsh";

constexpr const char* fish_script = R"(function __stackpin_complete
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    for line in ($words[1] completions fish -- $words[2..-1] "$current" 2>/dev/null)
        if test "$line" = :files
            __fish_complete_path "$current"
        else
            printf '%s\n' "$line"
        end
    end
end
complete -c stackpin -f -a '(__stackpin_complete)'
)";

using Option = CommandUsage::Option;

bool is_named(const Option& option) {
  return option.name.starts_with('-');
}

/// What may stand for an option's value, or for an argument.
Strings values_for(const Option& option) {
  if (contains(option.value, "|")) {
    return split(option.value, '|');
  }
  const Strings of_stacks = {"STACK", "INPUT", "NAME", "IMAGE", "--stack"};
  Strings values =
      std::ranges::count(of_stacks, option.name) > 0 ? shipped_stack_names() : Strings();
  values.emplace_back(any_file);
  return values;
}

/// Where the words so far have led.
struct Place {
  const CommandUsage* command;
  /// The option whose value comes next.
  const Option* awaited = nullptr;
  std::size_t arguments = 0;
};

Place follow(const Strings& words, const std::vector<CommandUsage>& usages) {
  Place place = {usages.data()};
  for (const std::string& word : words) {
    const std::vector<Option>& options = place.command->options;
    const auto option = std::ranges::find_if(options, [&](const Option& each) {
      return word.starts_with('-') && (word == each.name || word == each.short_name);
    });
    const auto command = std::ranges::find(usages, word, &CommandUsage::name);
    if (place.awaited != nullptr) {
      // bash makes three words of --name=value.
      place.awaited = word == "=" ? place.awaited : nullptr;
    } else if (option != options.end()) {
      place.awaited = option->value.empty() ? nullptr : &*option;
    } else if (place.command->name.empty() && command != usages.end()) {
      place.command = &*command;
    } else if (!word.starts_with('-')) {
      ++place.arguments;
    }
  }
  return place;
}

Strings candidates(const Strings& before, const std::string& current) {
  const std::vector<CommandUsage> usages = describe_usage();
  Place place = follow(before, usages);
  if (place.awaited != nullptr) {
    return values_for(*place.awaited);
  }
  Strings lines;
  for (const Option& option : place.command->options) {
    if (current.starts_with('-') && is_named(option)) {
      lines.push_back(option.name + "\t" + option.help);
    } else if (!current.starts_with('-') && !is_named(option) && place.arguments-- == 0) {
      return values_for(option);
    }
  }
  for (std::size_t i = 1; place.command->name.empty() && i < usages.size(); ++i) {
    lines.push_back(usages[i].name + "\t" + usages[i].purpose);
  }
  return lines.empty() ? Strings{any_file} : lines;
}

class CompletionsCommand : public Subcommand {
 public:
  void declare(Options& options) override {
    options.choice_argument("SHELL", {"bash", "zsh", "fish"}, m_shell, "The shell");
    options.remaining_arguments("WORDS", m_words,
                                "For the script's own use: after --, the words to complete");
  }

  void run(Report& report, const Context& /*context*/) override {
    std::string& text = report.result.emplace<CompletionsResult>().content;
    if (m_words.empty()) {
      const std::map<std::string, const char*> scripts = {
          {"bash", bash_script}, {"zsh", zsh_script}, {"fish", fish_script}};
      text = scripts.at(m_shell);
    } else {
      for (const std::string& line :
           candidates({m_words.begin(), m_words.end() - 1}, m_words.back())) {
        text += line == any_file || line.starts_with(m_words.back()) ? line + "\n" : "";
      }
    }
  }

 private:
  std::string m_shell;
  Strings m_words;
};

}  // namespace

std::unique_ptr<Subcommand> make_completions_command() {
  return std::make_unique<CompletionsCommand>();
}

}  // namespace stackpin
