#include "cluster/nccl_messages.hpp"

#include <algorithm>

#include "util/text.hpp"

namespace stackpin::cluster {
namespace {

std::string_view after(std::string_view text, std::string_view marker) {
  const std::size_t at = text.find(marker);
  return at == std::string_view::npos ? "" : text.substr(at + marker.size());
}

/// Where HOST ends in "HOST:PID:TID [DEVICE]".
std::size_t end_of_host(std::string_view line) {
  for (std::size_t at = line.find(" ["); at != std::string_view::npos;
       at = line.find(" [", at + 1)) {
    const std::size_t last = line.find_last_not_of("0123456789", at - 1);
    if (last == std::string_view::npos || last == 0 || last + 1 >= at || line[last] != ':') {
      continue;
    }
    const std::size_t first = line.find_last_not_of("0123456789", last - 1);
    if (first != std::string_view::npos && first + 1 < last && line[first] == ':') {
      return first;
    }
  }
  return std::string_view::npos;
}

std::string common_name(const std::string& name) {
  if (name.starts_with("socket") || name.starts_with("tcp") || name.starts_with("udp")) {
    return "sockets";
  }
  return name.starts_with("ib") || name.starts_with("verbs") ? "infiniband" : name;
}

}  // namespace

std::string_view NcclMessages::take(std::string_view line) {
  const std::size_t level = std::min(line.find(" NCCL INFO "), line.find(" NCCL WARN "));
  if (level == std::string_view::npos) {
    return line;
  }
  const std::string message = lowercase(line.substr(level));
  std::string network(trim(after(message, "nccl info using network ")));
  if (contains(message, " via net/socket")) {
    network = "socket";
  }
  std::string_view provider = after(message, "net/ofi selected provider is ");
  provider = provider.substr(0, provider.find_first_of(" ,"));

  const std::size_t end = end_of_host(line.substr(0, level));
  const std::string_view before = line.substr(0, end == std::string_view::npos ? 0 : end);
  // A known name after a row's last number, or else the whole word.
  std::string_view host = before.substr(before.find_last_of(' ') + 1);
  for (std::string_view name = host; !name.empty(); name.remove_prefix(1)) {
    if (m_hosts.contains(std::string(name))) {
      host = name;
      break;
    }
    if (!is_digit(name.front()) && name.front() != '-') {
      break;
    }
  }
  if (!network.empty()) {
    m_hosts[std::string(host)].networks.insert(network);
  } else if (!provider.empty()) {
    m_hosts[std::string(host)].providers.emplace(provider);
  }
  return before.substr(0, before.size() - host.size());
}

std::string NcclMessages::transport_of(const std::string& host) const {
  const Said& said = m_hosts.at(host);
  std::set<std::string> names;
  for (const std::string& network : said.networks) {
    if (network != "libfabric" && network != "aws libfabric" && network != "ofi") {
      names.insert(common_name(network));
    } else if (said.providers.empty()) {
      names.insert("");
    } else {
      std::ranges::transform(said.providers, std::inserter(names, names.end()), common_name);
    }
  }
  if (names.contains("sockets")) {
    return "sockets";
  }
  return names.contains("") ? "" : join({names.begin(), names.end()}, "+");
}

bool NcclMessages::shows_sockets() const {
  return std::ranges::any_of(
      m_hosts, [this](const auto& host) { return transport_of(host.first) == "sockets"; });
}

}  // namespace stackpin::cluster
