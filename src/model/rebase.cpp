#include "model/rebase.hpp"

#include <algorithm>

#include "model/base_reference.hpp"

namespace stackpin {
namespace {

std::string moved(const std::string& path, const fs::path& from, const fs::path& to) {
  const auto whole = [](const fs::path& folder) {
    return fs::absolute(folder / "./").lexically_normal();
  };
  if (whole(from) == whole(to) || path.starts_with('/') || path.starts_with('~')) {
    return path;
  }
  return (whole(from) / path).lexically_normal().lexically_relative(whole(to));
}

}  // namespace

Source rebased(Source source, const fs::path& from, const fs::path& to) {
  if (source.kind == Source::Kind::path) {
    source.location = Source::parse(moved(source.location, from, to)).location;
  }
  return source;
}

Requirement rebased(Requirement requirement, const fs::path& from, const fs::path& to) {
  if (requirement.source) {
    requirement.source = rebased(*requirement.source, from, to);
  }
  return requirement;
}

Stack rebased(Stack stack, const fs::path& to) {
  for (Strings* list : {&stack.packages, &stack.pins.requirements}) {
    for (std::string& text : *list) {
      text = rebased(Requirement::parse(text), stack.folder, to).str();
    }
    std::ranges::sort(*list);
  }
  for (Copy& copy : stack.copies) {
    copy.from = parse_copy_source(moved(copy.from, stack.folder, to));
  }
  if (const BaseReference base = BaseReference::parse(stack.base);
      base.kind == BaseReference::Kind::archive) {
    stack.base =
        stack.base.substr(0, stack.base.find(':') + 1) + moved(base.name, stack.folder, to);
  }
  if (stack.fabric) {
    stack.fabric->plugin = rebased(Source::parse(stack.fabric->plugin), stack.folder, to).location;
  }
  stack.folder = to;
  return stack;
}

}  // namespace stackpin
