#include "cluster/nccl_messages.hpp"

#include <algorithm>
#include <array>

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

std::string_view first_word(std::string_view text) {
  return text.substr(0, text.find_first_of(" ,"));
}

std::string common_name(const std::string& name) {
  const auto starts = [&](const char* start) { return name.starts_with(start); };
  if (starts("socket") || starts("tcp") || starts("udp")) {
    return "sockets";
  }
  return std::ranges::any_of(std::array{"ib", "gib", "spcx", "verbs", "sharp"}, starts)
             ? "infiniband"
             : name;
}

/// NAME in "via NET/NAME/0/GDRDMA". Empty for a line that another has cut short.
std::string_view network_of_channel(std::string_view message) {
  const std::string_view rest = contains(message, " via net/") ? after(message, " via net/")
                                                               : after(message, " via collnet/");
  const std::size_t end = rest.find('/');
  if (rest.starts_with("socket")) {
    return "socket";
  }
  return end < rest.size() && end + 1 < rest.size() && is_digit(rest[end + 1]) &&
                 !contains(rest.substr(0, end), ":")
             ? rest.substr(0, end)
             : "";
}

}  // namespace

void NcclMessages::Said::take(const std::string& message) {
  const auto add = [](std::set<std::string>& names, std::string_view name) {
    // More, or longer ones, are the work of lines that ran into each other.
    if (!name.empty() && (names.size() < 8 || name == "socket")) {
      names.emplace(name.substr(0, 64));
    }
  };
  add(picked, trim(after(message, "nccl info using network ")));
  add(used, network_of_channel(message));
  add(providers, first_word(after(message, "net/ofi selected provider is ")));
  // "P2P plugin v10 IBext_v10", and in older releases "P2P plugin IBext".
  if (const std::string_view plugin = trim(after(message, "nccl info p2p plugin "));
      !plugin.empty()) {
    add(back_ends, plugin.substr(plugin.rfind(' ') + 1));
  }
  has_local_channels |= contains(message, " via p2p/") || contains(message, " via shm/");
  // NVLink's multicast has no channel to log.
  has_nvlink_between_hosts |= contains(message, " via p2p/mnnvl") || contains(message, " mnnvl 1");
  has_several_nodes |= parse_unsigned(first_word(after(message, " nnodes "))).value_or(0) > 1;
}

std::set<std::string> NcclMessages::Said::beneath(const std::string& network) const {
  const bool is_libfabric =
      network == "libfabric" || network == "aws libfabric" || network == "ofi";
  if (!is_libfabric && !network.starts_with("nccl rdma plugin")) {
    return {network};
  }
  const std::set<std::string>& names = is_libfabric ? providers : back_ends;
  return names.empty() ? std::set<std::string>{""} : names;
}

NcclMessages::Line NcclMessages::split(std::string_view line) const {
  const std::size_t level = std::min(line.find(" NCCL INFO "), line.find(" NCCL WARN "));
  if (level == std::string_view::npos) {
    return {.before = line};
  }
  const std::size_t end = end_of_host(line.substr(0, level));
  if (end == std::string_view::npos) {
    return {.message = line.substr(level)};
  }
  const std::string_view before = line.substr(0, end);
  // A known name after a row's last number, or else the whole word.
  std::string_view host = before.substr(before.find_last_of(' ') + 1);
  for (std::string_view name = host; !name.empty(); name.remove_prefix(1)) {
    if (m_hosts.contains(name)) {
      host = name;
      break;
    }
    if (!is_digit(name.front()) && name.front() != '-') {
      break;
    }
  }
  const std::size_t start = end - host.size();
  return {line.substr(0, start), host, line.substr(start, line.find(':', end + 1) - start),
          line.substr(level)};
}

bool NcclMessages::Line::is_start() const {
  return std::ranges::any_of(
      std::array{"Bootstrap", "cudaDriverVersion", "NCCL version", "ENV/Plugin"},
      [&](const char* start) { return after(message, " NCCL INFO ").starts_with(start); });
}

void NcclMessages::take(const Line& line) {
  if (!line.message.empty()) {
    m_hosts[std::string(line.host)].take(lowercase(line.message));
  }
}

std::string NcclMessages::transport_of(const std::string& host) const {
  const Said& said = m_hosts.at(host);
  if (said.used.empty() && said.has_nvlink_between_hosts) {
    return said.has_several_nodes ? "" : "nvlink";
  }
  // Without NVLink between hosts, a log that lacks the channels leaves only one way.
  std::set<std::string> names;
  for (const std::string& network : said.used.empty() ? said.picked : said.used) {
    std::ranges::transform(said.beneath(network), std::inserter(names, names.end()), common_name);
  }
  if (names.contains("sockets")) {
    return "sockets";
  }
  const bool stayed_local = said.used.empty() && said.has_local_channels && !said.has_several_nodes;
  return stayed_local || names.contains("") ? "" : join({names.begin(), names.end()}, "+");
}

bool NcclMessages::shows_sockets() const {
  return std::ranges::any_of(
      m_hosts, [this](const auto& host) { return transport_of(host.first) == "sockets"; });
}

}  // namespace stackpin::cluster
