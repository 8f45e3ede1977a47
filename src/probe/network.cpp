#include "probe/network.hpp"

#include <linux/capability.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

#include "probe/libfabric.hpp"
#include "probe/runtime.hpp"
#include "probe/system.hpp"

namespace stackpin::probe {
namespace {

bool can_open_verbs(const std::string& root, const std::string& device) {
  const std::string folder = root + "/sys/class/infiniband_verbs/";
  return std::ranges::any_of(list_folder(folder), [&](const std::string& verbs) {
    return first_line(cat(folder, verbs, "/ibdev")) == device &&
           access(cat(root, "/dev/infiniband/", verbs).c_str(), R_OK | W_OK) == 0;
  });
}

/// "active" for "4: ACTIVE".
std::string state_of(const std::string& line) {
  std::string state(after(line, ": "));
  std::ranges::transform(state, state.begin(), [](char c) {
    return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  });
  return state.empty() ? "unknown" : state;
}

const char* kind_of(const std::string& vendor, const std::string& link_layer) {
  // EFA's devices go by several names, and are Amazon's only ones for RDMA.
  if (vendor == "0x1d0f") {
    return "efa";
  }
  return link_layer == "InfiniBand" ? "infiniband" : "roce";
}

std::vector<RdmaPort> read_ports(const std::string& root) {
  std::vector<RdmaPort> ports;
  const std::string devices = root + "/sys/class/infiniband/";
  for (const std::string& device : list_folder(devices)) {
    const std::string vendor = first_line(cat(devices, device, "/device/vendor"));
    const bool can_open = can_open_verbs(root, device);
    const Strings numbers = list_folder(cat(devices, device, "/ports"));
    for (const std::string& number : numbers) {
      const std::string folder = cat(devices, device, "/ports/", number);
      const auto read = [&](const char* file) { return first_line(cat(folder, "/", file)); };
      RdmaPort port = {.name = numbers.size() == 1 ? device : cat(device, ":", number),
                       .kind = kind_of(vendor, read("link_layer")),
                       .state = state_of(read("state")),
                       .rate = read("rate"),
                       .can_open = can_open,
                       .folder = folder,
                       .board = first_line(cat(devices, device, "/board_id")),
                       .firmware = first_line(cat(devices, device, "/fw_ver"))};
      const std::string physical = state_of(read("phys_state"));
      port.was_lost = !port.is_active() && physical != "disabled" &&
                      leading_number(read("counters/link_downed")).value_or(0) != 0;
      port.is_cabled = physical == "linkup";
      ports.push_back(port);
    }
  }
  return ports;
}

std::optional<std::uint64_t> lockable_bytes() {
  const std::string status = read_text("/proc/self/status").value_or("");
  const std::uint64_t capabilities = leading_number(after(status, "CapEff:\t"), 16).value_or(0);
  rlimit limit = {};
  if ((capabilities & (1U << unsigned{CAP_IPC_LOCK})) != 0 ||
      getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) {
    return std::nullopt;
  }
  return limit.rlim_cur;
}

/// The copy that NCCL's plug-in would use: ours and Amazon's come before the system's, which MPI
/// may have brought in.
std::string find_libfabric() {
  constexpr const char* name = "libfabric.so.1";
  const std::string folders = variable("LD_LIBRARY_PATH").value_or("") +
                              ":/opt/conda-forge/lib:/opt/amazon/efa/lib:/opt/amazon/efa/lib64";
  for (const std::string& folder : split(folders, ':')) {
    if (!folder.empty() && exists(cat(folder, "/", name))) {
      return cat(folder, "/", name);
    }
  }
  return name;
}

LibfabricView libfabric_view(const ChildResult& child) {
  LibfabricView view = {.mishap = child.mishap};
  Strings providers;
  for (const Strings& record : child.records) {
    if (record[0] == "absent") {
      return {};
    }
    if (record[0] == "library") {
      view.path = record.at(1);
      view.version = record.at(2);
    } else if (record[0] == "mishap") {
      view.mishap = record.at(1);
    } else if (std::ranges::count(providers, record.at(1)) == 0) {
      providers.push_back(record.at(1));
    }
  }
  std::ranges::sort(providers);
  view.providers = providers;
  return view;
}

}  // namespace

void ask_libfabric(const Channel& channel) {
  const std::string path = find_libfabric();
  const Library library(path.c_str());
  auto* const version = reinterpret_cast<libfabric::Version*>(library.find("fi_version"));
  auto* const get_info = reinterpret_cast<libfabric::GetInfo*>(library.find("fi_getinfo"));
  if (version == nullptr || get_info == nullptr) {
    const std::string cause =
        library.error().empty() ? path + " lacks fi_getinfo" : library.error();
    channel.send({contains(path, "/") ? "mishap" : "absent", "cannot be loaded: " + cause});
    return;
  }
  channel.send({"library", real_path(library.path_of("fi_getinfo")),
                cat(version() >> 16U, ".", version() & 0xffffU)});
  libfabric::Info* found = nullptr;
  const int status = get_info(version(), nullptr, nullptr, 0, nullptr, &found);
  if (status != 0 && status != libfabric::no_data) {
    channel.send({"mishap", cat("gave error ", -status, " from fi_getinfo")});
  }
  for (; status == 0 && found != nullptr; found = found->next) {
    if (found->fabric != nullptr && found->fabric->provider != nullptr) {
      channel.send({"provider", split(found->fabric->provider, ';').front()});
    }
  }
}

Network read_network(const std::string& root, const ChildResult& libfabric) {
  return {read_ports(root), lockable_bytes(), libfabric_view(libfabric)};
}

}  // namespace stackpin::probe
