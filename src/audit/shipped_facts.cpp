#include "audit/shipped_facts.hpp"

#include "formats/json.hpp"
#include "util/embedded.hpp"
#include "util/environment.hpp"

namespace stackpin {

const std::map<std::string, WheelFacts>& shipped_facts() {
  static const auto by_hash = [] {
    std::map<std::string, WheelFacts> facts;
    for (const OrderedJson& wheel : OrderedJson::parse(
             uses_shipped_facts() ? embedded_file("src/audit/data/facts.json") : "[]")) {
      facts[wheel.at("sha256")] = facts_from_json(wheel.at("facts"));
    }
    return facts;
  }();
  return by_hash;
}

}  // namespace stackpin
