#include "audit/cuda_requirement.hpp"

#include <fmt/core.h>
#include <toml++/toml.h>

#include <algorithm>

#include "hardware/drivers.hpp"
#include "util/embedded.hpp"

namespace stackpin {
namespace {

/// The CUDA release that came with a driver.
Version cuda_of_driver(unsigned branch) {
  const toml::table data = toml::parse(embedded_file("src/hardware/data/cuda.toml"));
  const auto drivers = data["drivers"];
  Version cuda;
  for (std::size_t i = 0; drivers[i] && drivers[i]["branch"].value_or(0U) <= branch; ++i) {
    cuda = Version::parse(drivers[i]["cuda"].value_or("")).value_or(cuda);
  }
  return cuda;
}

/// Whether the driver fails a term such as "cuda>=12.9". Those about the GPU are not judged.
bool fails(const std::string& term, unsigned branch, const Version& cuda) {
  const std::size_t sign = std::min(term.find_first_of("<>=!"), term.size());
  const std::size_t value = std::min(term.find_first_not_of("<>=!", sign), term.size());
  const std::string key = term.substr(0, sign);
  const std::string comparison = term.substr(sign, value - sign);
  const std::optional<Version> bound = Version::parse(term.substr(value));
  if (!bound || (key != "cuda" && key != "driver")) {
    return false;
  }
  const auto order = key == "cuda" ? cuda <=> *bound : Version{branch} <=> Version{bound->part(0)};
  if (std::is_eq(order)) {
    return comparison == "!=" || !contains(comparison, "=");
  }
  return comparison != "!=" && !comparison.starts_with(std::is_lt(order) ? '<' : '>');
}

}  // namespace

std::string cuda_requirement_of(const Lock& lock) {
  std::map<std::string, std::string> variables = lock.stack.image.env;
  variables.emplace("NVIDIA_REQUIRE_CUDA", lock.base ? lock.base->cuda_requirement : "");
  return is_true(variables["NVIDIA_DISABLE_REQUIRE"]) ? "" : variables["NVIDIA_REQUIRE_CUDA"];
}

void check_cuda_requirement(const AuditTarget& target, std::vector<Finding>& findings) {
  // A space means "or", and a comma "and".
  const Strings choices = split_words(target.cuda_requirement);
  if (choices.empty() || !target.driver) {
    return;
  }
  const unsigned branch = driver_branch(*target.driver);
  const Version cuda = cuda_of_driver(branch);
  Strings brands;
  for (const std::string& choice : choices) {
    const Strings terms = split(choice, ',');
    if (std::ranges::any_of(terms,
                            [&](const std::string& term) { return fails(term, branch, cuda); })) {
      continue;
    }
    const auto brand = std::ranges::find_if(
        terms, [](const std::string& term) { return term.starts_with("brand="); });
    if (brand == terms.end()) {
      return;
    }
    brands.push_back(brand->substr(brand->find('=') + 1));
  }
  findings.push_back(
      {"driver-too-old", brands.empty() ? Severity::warning : Severity::note, "",
       fmt::format("the image's NVIDIA_REQUIRE_CUDA asks for {}, and driver {} has CUDA {}, so {}",
                   choices[0], branch, cuda.str(),
                   brands.empty() ? "NVIDIA's container toolkit may refuse to start it"
                                  : "it starts only on GPUs branded " + join_some(brands, 6)),
       "use a base with an older CUDA, or none, since wheels bring their own; or set "
       "NVIDIA_DISABLE_REQUIRE = \"true\" in [image]'s env"});
}

}  // namespace stackpin
