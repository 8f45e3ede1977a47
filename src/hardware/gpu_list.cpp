#include "hardware/gpu_list.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "util/error.hpp"

namespace stackpin {
namespace {

/// As torch.utils.cpp_extension defines them. The plus sign in a name does not mean PTX.
const std::map<std::string, Strings>& families() {
  static const std::map<std::string, Strings> capabilities = {
      {"kepler", {"3.5"}},
      {"kepler+tesla", {"3.7"}},
      {"maxwell", {"5.0", "5.2"}},
      {"maxwell+tegra", {"5.3"}},
      {"pascal", {"6.0", "6.1"}},
      {"volta", {"7.0"}},
      {"volta+tegra", {"7.2"}},
      {"turing", {"7.5"}},
      {"ampere", {"8.0", "8.6"}},
      {"ampere+tegra", {"8.7"}},
      {"ada", {"8.9"}},
      {"hopper", {"9.0"}},
      {"blackwell", {"10.0", "10.3", "12.0", "12.1"}},
      {"blackwell+tegra", {"11.0"}},
      {"rubin", {"10.7"}}};
  return capabilities;
}

/// "75" or "90a". Alone, 100 could as well be part of a model's name.
bool is_bare_architecture(const std::string& text) {
  const std::size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  const std::string suffix = text.substr(digits);
  return (digits == 2 || digits == 3) && (suffix.empty() || suffix == "a" || suffix == "f");
}

/// PTX is a way to reach a GPU, and names no other one.
std::string without_ptx(std::string_view item) {
  item = trim(item);
  return std::string(lowercase(item).ends_with("+ptx") ? item.substr(0, item.rfind('+')) : item);
}

void add_item(const std::string& item, Target& found) {
  static const Strings open_ended = {"all", "all-major", "common", "auto", "native"};
  const std::string word = lowercase(item);
  if (std::ranges::count(open_ended, word) > 0) {
    throw Error(Exit::bad_input,
                fmt::format("which GPUs '{}' means depends on the toolkit or the machine", item),
                "list them, as in \"8.0;9.0\"; `stackpin doctor` shows this machine's");
  }
  if (is_bare_architecture(word)) {
    throw Error(Exit::bad_input, fmt::format("'{}' is neither a model nor a capability", item),
                fmt::format("did you mean 'sm_{}'?", word));
  }
  const auto family = families().find(word);
  for (const std::string& name : family != families().end() ? family->second : Strings{item}) {
    found.add(Gpu::parse(name));
  }
}

std::vector<Gpu> read_items(Strings items, bool is_variable) {
  std::ranges::transform(items, items.begin(), without_ptx);
  const bool are_architectures =
      (is_variable || items.size() > 1) && std::ranges::all_of(items, is_bare_architecture);
  Target found;
  for (const std::string& item : items) {
    add_item(are_architectures ? "sm_" + item : item, found);
  }
  return found.gpus;
}

bool is_family(const std::string& word) {
  return families().contains(lowercase(without_ptx(word)));
}

bool is_model(const std::string& word) {
  return !is_family(word) && !(is_digit(word[0]) && contains(word, ".")) &&
         !lowercase(word).starts_with("sm");
}

/// Spaces part a list, but also the words of one name.
std::vector<Gpu> read_list(const std::string& text, bool is_variable) {
  Strings items = split_words(text, ";,");
  std::erase_if(items, [](const std::string& item) { return trim(item).empty(); });
  try {
    return read_items(items.empty() ? Strings{text} : items, is_variable);
  } catch (const Error& error) {
    const Strings words = split_words(text, ";, \t");
    // "A6000 Ada" is one name, and not a model beside a family.
    if (std::ranges::any_of(words, is_family) && std::ranges::any_of(words, is_model)) {
      throw;
    }
    try {
      return read_items(words.empty() ? Strings{text} : words, is_variable);
    } catch (const Error&) {
      throw Error(error.status(), error.what(), error.hint());
    }
  }
}

}  // namespace

std::vector<Gpu> parse_gpus(std::string_view text) {
  if (contains(text, "$")) {
    throw Error(Exit::bad_input, fmt::format("'{}' holds a shell's variable", text),
                "no shell reads it here, so write the variable's value");
  }
  const std::size_t equals = text.find('=');
  const bool is_variable =
      equals != std::string_view::npos && contains(lowercase(text.substr(0, equals)), "arch");
  const std::string list(
      trim(join(split_words(text.substr(is_variable ? equals + 1 : 0), "\"'[]"), "")));
  // Here a comma is within one capability: "(12, 0)".
  const Strings parts = split_words(list, "(, )");
  if (parts.size() == 2 && parse_unsigned(parts[0]) && parts[1].size() == 1) {
    return {Gpu::parse(list)};
  }
  return read_list(list, is_variable);
}

std::vector<Gpu> parse_all_gpus(const Strings& texts) {
  Target found;
  for (const std::string& text : texts) {
    for (const Gpu& gpu : parse_gpus(text)) {
      found.add(gpu);
    }
  }
  return found.gpus;
}

}  // namespace stackpin
