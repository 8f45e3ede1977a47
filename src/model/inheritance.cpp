#include "model/inheritance.hpp"

#include <algorithm>
#include <set>

#include "python/requirement.hpp"

namespace stackpin {
namespace {

template <typename Item>
void put_first(std::vector<Item>& items, std::vector<Item> first) {
  std::erase_if(first, [&](const Item& item) { return std::ranges::count(items, item) > 0; });
  items.insert(items.begin(), first.begin(), first.end());
}

Strings without_overridden_versions(Strings requirements, const Stack& child) {
  for (std::string& text : requirements) {
    if (const Requirement whole = Requirement::parse(text); overrides(child, whole.name)) {
      text = Requirement{.name = whole.name, .extras = whole.extras, .marker = whole.marker}.str();
    }
  }
  return requirements;
}

void inherit_image(ImageSettings& image, const ImageSettings& parent) {
  for (const auto& [name, value] : parent.env) {
    if (!image.env.try_emplace(name, value).second && is_search_path(name)) {
      image.env[name] += ":" + value;
    }
  }
  image.labels.insert(parent.labels.begin(), parent.labels.end());
  image.workdir = image.workdir ? image.workdir : parent.workdir;
  image.user = image.user ? image.user : parent.user;
  // As in a Dockerfile, a new entry point drops the old command.
  image.cmd = image.cmd || image.entrypoint ? image.cmd : parent.cmd;
  image.entrypoint = image.entrypoint ? image.entrypoint : parent.entrypoint;
}

}  // namespace

void add_sorted(Strings& sorted, const Strings& more) {
  std::ranges::copy(more, std::back_inserter(sorted));
  std::ranges::sort(sorted);
  sorted.erase(std::ranges::unique(sorted).begin(), sorted.end());
}

bool overrides(const Stack& stack, std::string_view package) {
  // They are sorted, and each starts with its name.
  for (auto text = std::ranges::lower_bound(stack.overrides, package);
       text != stack.overrides.end() && text->starts_with(package); ++text) {
    if (text->compare(0, text->find_first_of(" [=<>!~;"), package) == 0) {
      return true;
    }
  }
  return false;
}

std::vector<UserTest> with_tests_replaced(std::vector<UserTest> tests,
                                          const std::vector<UserTest>& later) {
  std::set<std::string_view> names;
  for (const UserTest& test : later) {
    names.insert(test.name);
  }
  std::erase_if(tests, [&](const UserTest& test) { return names.contains(test.name); });
  tests.insert(tests.end(), later.begin(), later.end());
  return tests;
}

Stack inherit(Stack child, const Stack& parent) {
  add_sorted(child.packages, without_overridden_versions(parent.packages, child));
  add_sorted(child.constraints, without_overridden_versions(parent.constraints, child));
  const auto inherit_unless_moved = [&](Strings& own, Strings inherited) {
    std::erase_if(inherited, [&](const std::string& text) {
      return overrides(child, Requirement::parse(text).name);
    });
    add_sorted(own, inherited);
  };
  inherit_unless_moved(child.dependency_overrides, parent.dependency_overrides);
  inherit_unless_moved(child.pins.requirements, parent.pins.requirements);
  std::ranges::copy_if(parent.pins.files, std::inserter(child.pins.files, child.pins.files.end()),
                       [&](const auto& files) { return !overrides(child, files.first); });
  for (const auto& [package, inherited] : parent.sources) {
    SourceSettings& own = child.sources[package];
    own.index = own.index.empty() ? inherited.index : own.index;
    own.env.insert(inherited.env.begin(), inherited.env.end());
    add_sorted(own.conda, inherited.conda);
    add_sorted(own.system, inherited.system);
  }
  add_sorted(child.system, parent.system);
  add_sorted(child.conda, parent.conda);
  child.libraries.insert(parent.libraries.begin(), parent.libraries.end());
  child.glibc = child.glibc ? child.glibc : parent.glibc;
  child.target = child.target ? child.target : parent.target;
  child.fabric = child.fabric ? child.fabric : parent.fabric;
  // The parent's wheels are found where they were.
  put_first(child.indexes, parent.indexes);
  put_first(child.waivers, parent.waivers);
  put_first(child.copies, parent.copies);
  child.tests = with_tests_replaced(parent.tests, child.tests);
  inherit_image(child.image, parent.image);
  return child;
}

}  // namespace stackpin
