#include "workflow/image_names.hpp"

#include <fmt/core.h>

#include "python/requirement.hpp"
#include "util/error.hpp"
#include "util/placeholders.hpp"

namespace stackpin {
namespace {

std::vector<ImageReference> parse_names(const StackSource& source, const Strings& given) {
  std::vector<ImageReference> names;
  for (const std::string& text : given.empty() ? Strings{source.stack.name} : given) {
    if (!names.emplace_back(ImageReference::parse(fill_from_cell(text, source.cell)))
             .digest.empty()) {
      throw Error(Exit::bad_input, fmt::format("the tag '{}' has a digest", text),
                  "leave it out: the digest follows from the image");
    }
  }
  return names;
}

std::string with_cell(const std::string& tag, const Cell& cell) {
  return cell.name.empty() ? tag : fmt::format("{}-{}", tag, cell.name);
}

}  // namespace

std::string fill_from_cell(const std::string& text, const Cell& cell) {
  return cell.name.empty() ? text : cell.fill(text, keys_of({cell}));
}

std::vector<ImageReference> image_names(const StackSource& source, const Strings& given,
                                        const std::string& otherwise) {
  std::vector<ImageReference> names = parse_names(source, given);
  for (ImageReference& name : names) {
    if (name.tag.empty()) {
      name.tag = otherwise == "latest" && !source.cell.name.empty()
                     ? source.cell.name
                     : with_cell(otherwise, source.cell);
    }
  }
  return names;
}

std::vector<ImageReference> release_names(const StackSource& source, const Strings& given,
                                          const Lock& lock) {
  std::vector<ImageReference> names = parse_names(source, given);
  std::erase_if(names, [&](const ImageReference& name) {
    return !name.tag.empty() || source.stack.tag.empty();
  });
  const PackageVersions versions = lock.versions();
  const auto version_of = [&](std::string_view package) {
    const auto found = versions.find(normalize_name(package));
    if (found == versions.end()) {
      throw Error(Exit::bad_input,
                  fmt::format("{}: the tag names {}, which the lock does not have", source.argument,
                              package),
                  "change `tag` to name one of the stack's packages, or remove it");
    }
    // A tag cannot hold a local version's plus sign, or an epoch's mark.
    return join(split_words(found->second, "+!"), "-");
  };
  for (ImageReference& name : names) {
    name.tag = parse_tag_pattern(
        with_cell(fill_placeholders(source.stack.tag, "version", version_of), source.cell));
  }
  return names;
}

}  // namespace stackpin
