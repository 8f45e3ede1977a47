#include "workflow/verify.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "cli/command.hpp"
#include "hardware/gpu_list.hpp"

namespace stackpin {
namespace {

/// Unlike a target's driver, it is no lower bound.
std::string parse_tested_driver(const std::string& text) {
  constexpr const char* hint =
      "give one driver, or a branch such as 580; a pass with a newer one is no proof";
  if (text.find_first_of(">+") != std::string::npos) {
    throw Error(Exit::bad_input, "--driver takes no range", hint);
  }
  try {
    return parse_driver(text);
  } catch (const Error& error) {
    throw error.with_hint(hint);
  }
}

/// `verify`, and `promote`, which takes the same options.
class VerifyCommand : public Subcommand {
 public:
  explicit VerifyCommand(bool promotes) : m_promotes(promotes) {}

  void declare(Options& options) override {
    options.required_argument("REF", m_request.image,
                              "An image in a registry, by its tag or digest");
    if (m_promotes) {
      options.required_argument("NEW", m_new_name, "The name to give it, in any registry");
    }
    options.repeatable("--gpu", "G", m_gpus, "It must have passed on this model or capability");
    options.option("--driver", "V", m_driver, "With this driver, or this branch of drivers");
    options.option("--device", "cpu|gpu", m_device,
                   "It must have passed on the CPU, or on any GPU");
    options.option("--platform", "P", m_platform, "Only this platform needs proof (default: each)");
    options.option("--key", "K", m_request.key,
                   "Count only passes that this key of cosign's signed");
  }

  void run(Report& report, const Context& context) override {
    Demand& demand = m_request.demand;
    demand.gpus = parse_all_gpus(m_gpus);
    // An unset variable in a script must not ask for less than was meant.
    if (demand.gpus.empty() && !m_gpus.empty()) {
      throw Error(Exit::bad_input, "--gpu names no GPU",
                  "give a model such as H100, or a capability such as sm_90");
    }
    if (m_device && *m_device != "cpu" && *m_device != "gpu") {
      throw Error(Exit::bad_input, fmt::format("--device cannot be '{}'", *m_device),
                  "give cpu or gpu");
    }
    demand.device = m_device.value_or("");
    if (std::ranges::any_of(demand.gpus, &Gpu::is_amd)) {
      throw Error(Exit::bad_input, "records name only NVIDIA's GPUs",
                  "--device gpu stands for any accelerator");
    }
    demand.driver = parse_if_given(m_driver, parse_tested_driver);
    if (m_platform) {
      demand.platforms = {std::string(Platform::parse(*m_platform).name)};
    }
    m_promotes ? promote_image(m_request, m_new_name, report, context)
               : verify_image(m_request, report);
  }

 private:
  bool m_promotes;
  VerifyRequest m_request;
  std::string m_new_name;
  Strings m_gpus;
  std::optional<std::string> m_device;
  std::optional<std::string> m_driver;
  std::optional<std::string> m_platform;
};

}  // namespace

std::unique_ptr<Subcommand> make_verify_command() {
  return std::make_unique<VerifyCommand>(false);
}

std::unique_ptr<Subcommand> make_promote_command() {
  return std::make_unique<VerifyCommand>(true);
}

}  // namespace stackpin
