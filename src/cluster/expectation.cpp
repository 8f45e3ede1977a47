#include "cluster/expectation.hpp"

#include <fmt/core.h>
#include <toml++/toml.h>

#include <algorithm>
#include <cmath>

#include "util/embedded.hpp"
#include "util/error.hpp"
#include "util/spelling.hpp"

namespace stackpin::cluster {
namespace {

// Low enough for a sound cluster with older libraries, and far above what sockets give.
constexpr double share_of_published = 0.7;

struct Instance {
  std::size_t gpus = 0;
  std::size_t efa_devices = 0;
  std::optional<double> published;
};

const std::map<std::string, Instance>& instances() {
  static const auto all = [] {
    std::map<std::string, Instance> read;
    const toml::table data = toml::parse(embedded_file("src/cluster/data/instances.toml"));
    for (const auto& [name, node] : data) {
      const toml::node_view entry(node);
      read[std::string(name.str())] = {entry["gpus"].value_or(0U), entry["efa"].value_or(0U),
                                       entry["published"].value<double>()};
    }
    return read;
  }();
  return all;
}

Error unknown_instance(const std::string& name) {
  Strings names;
  for (const auto& entry : instances()) {
    names.push_back(entry.first);
  }
  return {Exit::bad_input, fmt::format("the GPUs of the instance type '{}' are not known", name),
          fmt::format("give --gpus N, and --efa N if it has EFA; the known types are {}",
                      join(names, ", "))};
}

}  // namespace

void Expectation::complete() {
  if (const auto known = instances().find(instance); known != instances().end()) {
    gpus = gpus.value_or(known->second.gpus);
    efa_devices = efa_devices.value_or(known->second.efa_devices);
  } else if (!instance.empty() && !gpus) {
    throw unknown_instance(instance);
  }
  const Strings transports = {"auto", "efa", "infiniband", "nvlink", "any"};
  if (transport && std::ranges::find(transports, *transport) == transports.end()) {
    throw Error(Exit::bad_input, fmt::format("unknown transport '{}'", *transport),
                suggest(*transport, transports));
  }
}

std::optional<std::string> Expectation::transport_for(std::size_t node_count) const {
  if (!transport && efa_devices.value_or(0) > 0 && node_count > 1) {
    return "efa";
  }
  return transport;
}

std::optional<double> Expectation::floor_for(std::size_t node_count,
                                             std::uint64_t largest_bytes) const {
  const auto known = instances().find(instance);
  if (min_bandwidth || known == instances().end()) {
    return min_bandwidth;
  }
  const Instance& type = known->second;
  const bool comparable = node_count == 2 && gpus == type.gpus && efa_devices == type.efa_devices &&
                          largest_bytes >= std::uint64_t{1} << 30U;
  if (!comparable || !type.published) {
    return std::nullopt;
  }
  return std::floor(*type.published * share_of_published);
}

}  // namespace stackpin::cluster
