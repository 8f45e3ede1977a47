#include "model/test_record.hpp"

#include <array>

namespace stackpin {

std::vector<Gpu> TestHost::models() const {
  Target found;
  for (const Card& card : cards) {
    found.add(Gpu::reported(card.name, Version::parse(card.capability).value_or(Version())));
  }
  return found.gpus;
}

std::string TestRecord::place() const {
  if (!host.cards.empty()) {
    return Target{host.models(), host.driver.empty() ? std::nullopt : std::optional(host.driver)}
        .describe();
  }
  if (device == "gpu") {
    return "a GPU of unknown model";
  }
  return device.empty() ? "no device" : "the " + uppercase(device);
}

const char* name_of(TestRecord::Signature signature) {
  constexpr std::array names = {"none", "unchecked", "verified", "rejected"};
  return names.at(static_cast<std::size_t>(signature));
}

}  // namespace stackpin
