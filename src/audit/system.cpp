#include "audit/system.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "audit/rules.hpp"

namespace stackpin {

System System::of(const Lock& lock) {
  if (lock.base) {
    return {.sonames = lock.base->libraries};
  }
  return {.knowledge = lock.stack.bootstrap_suite() ? Knowledge::whole : Knowledge::none,
          .debian = lock.system};
}

Presence System::find(const std::string& need) const {
  // libGL.so.1 is in libgl1, and libglib-2.0.so.0 in libglib2.0-0t64.
  const auto letters_and_digits = [](const std::string& text) {
    return join(split_words(lowercase(text), ".-_"), "");
  };
  const std::string wanted = letters_and_digits(replace_all(need, ".so", ""));
  if (sonames.contains(need) || programs.contains(need) ||
      std::ranges::any_of(debian, [&](const auto& package) {
        const std::string name = letters_and_digits(package.first);
        return name == wanted || name == wanted + "t64";
      })) {
    return Presence::present;
  }
  const bool is_of_cuda = need == tools::nvcc || need == tools::ptxas || rules().package_of(need);
  return knowledge == Knowledge::whole || (knowledge == Knowledge::no_cuda && is_of_cuda)
             ? Presence::absent
             : Presence::unknown;
}

std::string System::hint_for(const Strings& needs) const {
  return fmt::format("{} {}", debian.empty() ? "install" : "add to `system` the packages that have",
                     join(needs, ", "));
}

}  // namespace stackpin
