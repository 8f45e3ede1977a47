#include <algorithm>
#include <map>

#include "probe/network.hpp"

namespace stackpin::probe {
namespace {

template <typename Predicate>
Strings names_where(const Network& network, Predicate wanted) {
  Strings names;
  for (const RdmaPort& port : network.ports) {
    if (wanted(port)) {
      names.push_back(port.name);
    }
  }
  return names;
}

/// "32 x efa, active at 100 Gb/sec (4X EDR); 1 x roce, down; locked memory is unlimited".
std::string summarize(const Network& network) {
  std::map<std::string, std::size_t> counts;
  for (const RdmaPort& port : network.ports) {
    ++counts[cat(port.kind, ", ", port.state,
                 port.is_active() && !port.rate.empty() ? " at " + port.rate : "")];
  }
  std::string text;
  for (const auto& [description, count] : counts) {
    text += cat(count, " x ", description, "; ");
  }
  return cat(text, "locked memory is ",
             network.lockable_bytes ? binary_size(*network.lockable_bytes) : "unlimited");
}

/// Hosts often have a port with no cable, or one on each card. EFA has no cables.
bool may_be_spare(const Network& network, const RdmaPort& port) {
  const auto count = [&](auto is_like, bool is_active) {
    return std::ranges::count_if(network.ports, [&](const RdmaPort& other) {
      return is_like(other) && other.is_active() == is_active;
    });
  };
  const auto same_card = [&](const RdmaPort& other) {
    return !port.board.empty() && other.board == port.board;
  };
  const auto could_serve = [&](const RdmaPort& other) {
    return other.kind == port.kind || port.kind == "roce";
  };
  return port.kind != "efa" && !port.is_cabled && count(could_serve, true) != 0 &&
         count(same_card, true) <= count(same_card, false);
}

/// A port that is not ours to use cannot fail our work.
void find_lost_ports(const Network& network, Result& result) {
  for (const RdmaPort& port : network.ports) {
    if (port.was_lost) {
      result.report(
          port.can_open ? Severity::error : Severity::warning,
          {"rdma-down", "check its cable and its switch; if it is no longer needed, disable it"},
          cat(port.name, " has lost its link, and is ", port.state));
    }
  }
}

void compare_port_firmware(const Network& network, Result& result) {
  for (const RdmaPort& port : network.ports) {
    Strings others;
    for (const RdmaPort& other : network.ports) {
      if (&other != &port && !port.board.empty() && other.board == port.board) {
        others.push_back(other.firmware);
      }
    }
    if (const std::string usual = usual_among(others, port.firmware); usual != port.firmware) {
      result.remark(
          Severity::warning, {"odd-firmware", "give the cards one release"},
          cat(port.name, " has firmware ", port.firmware, ", where its siblings have ", usual));
    }
  }
}

/// Work on one node needs no network, so a host that never had one does not fail.
Result check_rdma(const Network& network, bool in_container) {
  Result result = {{.name = "rdma"}};
  const bool any_usable = std::ranges::any_of(network.ports, &RdmaPort::is_usable);
  if (any_usable) {
    result.pass(summarize(network));
  } else {
    result.skip("no port can be used: " + summarize(network));
  }
  find_lost_ports(network, result);
  compare_port_firmware(network, result);
  const Strings down = names_where(
      network, [](const RdmaPort& port) { return !port.is_active() && !port.was_lost; });
  if (!down.empty()) {
    const bool matters = std::ranges::any_of(network.ports, [&](const RdmaPort& port) {
      return !port.is_active() && !may_be_spare(network, port);
    });
    result.remark(
        matters ? Severity::warning : Severity::note,
        {"rdma-down",
         "unless it is a spare, check its cable and the subnet manager, and look in `dmesg`"},
        "not active: " + join(down, ", "));
  }
  const Strings closed =
      names_where(network, [](const RdmaPort& port) { return port.is_active() && !port.can_open; });
  if (!closed.empty()) {
    // A container sees all the host's devices in /sys, whichever it was given.
    result.remark(
        in_container ? Severity::note : Severity::warning,
        {"rdma-hidden", in_container
                            ? "to use them, start the container with --device /dev/infiniband, or "
                              "ask for vpc.amazonaws.com/efa or your RDMA resource in the pod"
                            : "run `modprobe ib_uverbs`, and install rdma-core for its udev rules"},
        "no file in /dev/infiniband can be opened for " + join(closed, ", "));
  }
  constexpr std::uint64_t enough = 1U << 30U;
  if (const std::uint64_t limit = network.lockable_bytes.value_or(enough);
      any_usable && limit < enough) {
    result.remark(
        Severity::warning,
        {"small-memlock",
         "set memlock to unlimited: in limits.conf, as LimitMEMLOCK=infinity for the scheduler's "
         "or engine's service, or with --ulimit memlock=-1"},
        cat("only ", binary_size(limit), " may be locked, too little for RDMA's buffers"));
  }
  return result;
}

Result check_libfabric(const LibfabricView& libfabric, bool has_efa) {
  Result result = {{.name = "libfabric"}};
  if (!libfabric.providers) {
    result.skip("there is no libfabric.so.1 here");
    result.remark(Severity::note,
                  {"no-efa-provider", "an image may bring its own: run the probe in it"},
                  "NCCL can use EFA only through libfabric, which is not installed");
    return result;
  }
  if (!libfabric.mishap.empty()) {
    const Trouble trouble = {
        "libfabric-error",
        "`FI_LOG_LEVEL=warn fi_info` shows more; reinstall libfabric, or raise --timeout"};
    const std::string message =
        cat(libfabric.path.empty() ? "libfabric" : libfabric.path, " ", libfabric.mishap);
    if (has_efa) {
      result.fail(trouble, message);
    } else {
      result.skip(message);
      result.remark(Severity::warning, trouble, message);
    }
    return result;
  }
  const Strings& providers = *libfabric.providers;
  result.pass(cat("version ", libfabric.version, " offers ",
                  providers.empty() ? "no provider" : join(providers, ", ")));
  if (has_efa && std::ranges::count(providers, "efa") == 0) {
    result.remark(
        Severity::warning,
        {"no-efa-provider",
         "unset FI_PROVIDER, or use a libfabric and an rdma-core that are built with EFA"},
        cat(libfabric.path, " does not offer efa, so NCCL will fall back to sockets"));
  }
  return result;
}

}  // namespace

Results check_network(const Network& network, bool in_container) {
  Results results;
  if (!network.ports.empty()) {
    results.push_back(check_rdma(network, in_container));
  }
  const bool has_efa = std::ranges::any_of(
      network.ports, [](const RdmaPort& port) { return port.kind == "efa" && port.is_usable(); });
  if (has_efa || network.libfabric.providers) {
    results.push_back(check_libfabric(network.libfabric, has_efa));
  }
  return results;
}

}  // namespace stackpin::probe
