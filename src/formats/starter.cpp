#include "formats/starter.hpp"

#include <fmt/core.h>

namespace stackpin {

std::string starter_stack_file(const std::string& name, const RequirementsFile& file) {
  const auto setting = [](const std::string& key, const Strings& items) {
    std::string text = key + " = [\n";
    for (const std::string& item : items) {
      text += "  \"" + replace_all(item, "\"", "\\\"") + "\",\n";
    }
    return text + "]\n";
  };
  const std::string lists =
      setting("packages", file.requirements) +
      (file.constraints.empty() ? "" : setting("constraints", file.constraints)) +
      (file.indexes.empty() ? "" : setting("indexes", file.indexes));
  return fmt::format(R"(name = "{}"
python = "{}"
base = "bootstrap:trixie"
bytecode = true
{}
# Without a target, this is a CPU stack.
# [target]
# gpus = ["A100", "H100"]
# driver = "550"
)",
                     name, file.python().str(), lists);
}

}  // namespace stackpin
