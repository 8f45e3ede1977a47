#include "hardware/target.hpp"

#include <fmt/core.h>
#include <fnmatch.h>
#include <toml++/toml.h>

#include <algorithm>
#include <map>
#include <set>

#include "util/embedded.hpp"
#include "util/error.hpp"
#include "util/spelling.hpp"

namespace stackpin {
namespace {

/// Whether a word of a GPU's name says nothing about its chip.
bool is_decoration(std::string_view word) {
  static const std::set<std::string_view> decorations = {
      "pcie", "nvl", "laptop",      "gpu",     "super",  "d", "generation", "grid",
      "max",  "q",   "workstation", "edition", "server", "x", "blackwell",  "jetson"};
  const auto is_count = [&](std::string_view before, std::string_view after) {
    return word.starts_with(before) && word.ends_with(after) &&
           word.size() > before.size() + after.size() &&
           parse_unsigned(word.substr(before.size(), word.size() - before.size() - after.size()));
  };
  return decorations.contains(word) || word.starts_with("sxm") || word.starts_with("hbm") ||
         is_count("", "gb") || is_count("", "g") || is_count("", "c") || is_count("x", "") ||
         (word.size() == 1 && is_digit(word[0]));
}

/// What is left of a model's name without its decorations: "8xH100 80GB HBM3" gives "h100".
std::string model_key(std::string_view name) {
  std::string text = lowercase(name);
  for (const char* brand : {"nvidia", "tesla", "geforce", "amd", "instinct", "radeon"}) {
    text = replace_all(text, brand, " ");
  }
  const std::size_t count_end = text.find_first_not_of("0123456789 ");
  if (count_end != std::string::npos && count_end > 0 && is_digit(text[0]) &&
      (text[count_end] == 'x' || text[count_end] == '*')) {
    text.erase(0, count_end + 1);
  }
  Strings words = split_words(text, " \t-_*");
  // nvidia-smi's table cuts long names short, always after the model.
  if (words.size() > 1 && words.back().ends_with("...")) {
    words.pop_back();
  }
  std::erase_if(words, is_decoration);
  std::string key = join(words, "");
  if (key.starts_with("rtx") || key.starts_with("gtx")) {
    key.erase(0, 3);
  }
  if (key.ends_with("90d")) {  // The export versions of the 4090 and 5090.
    key.pop_back();
  }
  return key;
}

struct Catalogue {
  std::map<std::string, Gpu> by_key;
  Strings names;
  std::set<Version> capabilities;
  std::map<std::string, std::string> model_by_instance;
};

Catalogue load_catalogue() {
  const toml::table data = toml::parse(embedded_file("src/hardware/data/gpus.toml"));
  Catalogue catalogue;
  for (const auto& [key, models] : *data["models"].as_table()) {
    const Version capability = Version::parse(key.str()).value_or(Version());
    catalogue.capabilities.insert(capability);
    for (const toml::node& model : *models.as_array()) {
      const std::string name = model.value_or("");
      catalogue.by_key[model_key(name)] = {name, capability};
      catalogue.names.push_back(name);
    }
  }
  for (const auto& [processor, models] : *data["amd"].as_table()) {
    for (const toml::node& model : *models.as_array()) {
      const std::string name = model.value_or("");
      catalogue.by_key[model_key(name)] = {name, {}, std::string(processor.str())};
      catalogue.names.push_back(name);
    }
  }
  for (const toml::node& other : *data["other"]["capabilities"].as_array()) {
    catalogue.capabilities.insert(Version::parse(other.value_or("")).value_or(Version()));
  }
  for (const auto& [pattern, model] : *data["instances"].as_table()) {
    catalogue.model_by_instance[std::string(pattern.str())] = model.value_or("");
  }
  return catalogue;
}

const Catalogue& catalogue() {
  static const Catalogue loaded = load_catalogue();
  return loaded;
}

/// Reads "9.0", "sm_90", "SM-90a", "compute_90", "CC 9.0" and "(9, 0)".
std::optional<Version> parse_capability(std::string_view spelled) {
  std::string text = replace_all(join(split_words(lowercase(spelled), " _-()"), ""), ",", ".");
  bool prefixed = false;
  for (const std::string_view prefix : {"sm", "compute", "cc"}) {
    if (text.starts_with(prefix)) {
      text.erase(0, prefix.size());
      prefixed = true;
    }
  }
  if (text.ends_with('a') || text.ends_with('f')) {
    text.pop_back();
  }
  auto version = Version::parse(text);
  if (version && version->size() == 1 && prefixed) {
    return Version{version->part(0) / 10, version->part(0) % 10};
  }
  // With its spaces gone, "8.0 9" would read as 8.9.
  return version && version->str() == text && version->size() == 2 ? version : std::nullopt;
}

std::string sm_name(const Version& capability) {
  return fmt::format("sm_{}{}", capability.part(0), capability.part(1));
}

std::optional<std::string> model_of_instance(std::string_view text) {
  std::string instance = lowercase(text);
  if (instance.starts_with("ml.")) {  // SageMaker's names for the EC2 types.
    instance.erase(0, 3);
  }
  std::optional<std::string> model;
  std::size_t longest = 0;
  for (const auto& [pattern, candidate] : catalogue().model_by_instance) {
    if (pattern.size() > longest && fnmatch(pattern.c_str(), instance.c_str(), 0) == 0) {
      model = candidate;
      longest = pattern.size();
    }
  }
  return model;
}

}  // namespace

Gpu Gpu::parse(std::string_view text) {
  text = trim(text);
  if (const auto capability = parse_capability(text)) {
    if (!catalogue().capabilities.contains(*capability)) {
      Strings known;
      std::ranges::transform(catalogue().capabilities, std::back_inserter(known), sm_name);
      throw Error(Exit::bad_input, fmt::format("no GPU has the compute capability '{}'", text),
                  "use one of: " + join(known, ", "));
    }
    return {sm_name(*capability), *capability};
  }
  if (const std::string name = lowercase(text); name.starts_with("gfx") && is_word(name, "")) {
    return {name, {}, name};
  }
  if (text.find_first_of(",;+") != std::string_view::npos) {
    throw Error(Exit::bad_input, fmt::format("'{}' is not one GPU", text),
                "name each GPU by itself");
  }
  const std::string key = model_key(model_of_instance(text).value_or(std::string(text)));
  if (const auto found = catalogue().by_key.find(key); found != catalogue().by_key.end()) {
    return found->second;
  }
  Strings meanings;
  for (const auto& [known, gpu] : catalogue().by_key) {
    if (key.size() >= 4 && contains(known, key)) {
      meanings.push_back(gpu.name);
    }
  }
  if (meanings.size() > 1) {
    // People also call a GeForce generation "RTX 5000".
    const auto series = catalogue().by_key.find(key.substr(0, 2) + "80");
    if (key.ends_with("000") && series != catalogue().by_key.end()) {
      meanings.push_back("or a model of the GeForce series, such as " + series->second.name);
    }
    throw Error(Exit::bad_input, fmt::format("'{}' could be one of several GPUs", text),
                "write one of: " + join(meanings, ", "));
  }
  if (text.ends_with("...")) {
    throw Error(Exit::bad_input, fmt::format("'{}' is cut too short to tell the GPU", text),
                "`nvidia-smi -L` prints the whole name");
  }
  throw Error(
      Exit::bad_input, fmt::format("unknown GPU '{}'", text),
      suggest(text, catalogue().names, "give a model (H100) or an instance type (p5.48xlarge).") +
          " A compute capability (sm_90 or 9.0) serves for any GPU");
}

Gpu Gpu::reported(std::string_view model, const Version& capability) {
  const auto found = catalogue().by_key.find(model_key(model.substr(0, model.find(" MIG "))));
  if (found != catalogue().by_key.end() && found->second.capability == capability) {
    return found->second;
  }
  return {sm_name(capability), capability};
}

std::string Gpu::describe() const {
  const std::string architecture = is_amd() ? amd_processor : sm_name(capability);
  return name == architecture ? name : fmt::format("{} ({})", name, architecture);
}

void Target::add(const Gpu& gpu) {
  if (std::ranges::find(gpus, gpu) == gpus.end()) {
    gpus.push_back(gpu);
    std::ranges::sort(gpus, {}, [](const Gpu& g) { return std::tie(g.capability, g.name); });
  }
}

std::string Target::describe() const {
  Strings names;
  std::ranges::transform(gpus, std::back_inserter(names), &Gpu::name);
  return join(names, ", ") + (driver ? " with driver " + *driver : "");
}

}  // namespace stackpin
