#include "probe/host.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "probe/children.hpp"
#include "probe/cuda.hpp"
#include "probe/nvml.hpp"
#include "probe/system.hpp"

namespace stackpin::probe {
namespace {

using TextBuffer = std::array<char, 256>;
constexpr unsigned text_room = TextBuffer().size() - 1;

int number(const std::string& field) {
  return static_cast<int>(leading_number(field).value_or(0));
}

/// The libraries differ in letter case, and in the width of the domain.
std::string normal_pci_address(std::string_view address) {
  const auto part = [](std::string_view text) { return leading_number(text, 16).value_or(0); };
  const std::string_view bus = after(address, ":");
  return bus.empty() ? ""
                     : cat(hex(part(address), 4), ":", hex(part(bus), 2), ":",
                           hex(part(after(bus, ":")), 2), ".", part(after(bus, ".")));
}

void send_gpu(const Channel& channel, const NvidiaGpu& gpu) {
  Strings record = {"gpu",
                    cat(gpu.index),
                    gpu.name,
                    gpu.uuid,
                    normal_pci_address(gpu.pci_address),
                    cat(gpu.major),
                    cat(gpu.minor),
                    cat(gpu.memory_bytes),
                    gpu.mig ? "mig" : "",
                    gpu.has_gpudirect ? "gpudirect" : "",
                    gpu.has_dma_buf ? "dma-buf" : "",
                    gpu.board};
  record.insert(record.end(), gpu.firmware.begin(), gpu.firmware.end());
  channel.send(record);
}

NvidiaGpu gpu_from(const Strings& record) {
  return {.index = number(record.at(1)),
          .name = record.at(2),
          .uuid = record.at(3),
          .pci_address = record.at(4),
          .major = number(record.at(5)),
          .minor = number(record.at(6)),
          .memory_bytes = leading_number(record.at(7)).value_or(0),
          .mig = !record.at(8).empty(),
          .has_gpudirect = !record.at(9).empty(),
          .has_dma_buf = !record.at(10).empty(),
          .board = record.at(11),
          .firmware = {record.begin() + 12, record.end()}};
}

void ask_cuda(const Channel& channel) {
  const cuda::Api api;
  if (!api.library.error().empty()) {
    channel.send({"absent", api.library.error()});
    return;
  }
  int version = 0;
  api.version(&version);
  channel.send({"library", real_path(api.library.path_of("cuInit")), cat(version)});
  int count = 0;
  int status = api.init(0);
  status = status == 0 ? api.device_count(&count) : status;
  status = status == 0 && count == 0 ? cuda::no_device : status;
  channel.send({"status", cat(status), api.describe(status)});
  for (int i = 0; i < count; ++i) {
    int device = i;
    TextBuffer name = {};
    TextBuffer address = {};
    std::size_t memory = 0;
    api.device(&device, i);
    api.device_name(name.data(), text_room, device);
    api.device_pci_address(address.data(), text_room, device);
    api.device_memory(&memory, device);
    const bool mig = contains(name.data(), " MIG ");
    send_gpu(channel, {.index = i,
                       .name = name.data(),
                       .uuid = (mig ? "MIG-" : "GPU-") + api.uuid_of(i),
                       .pci_address = address.data(),
                       .major = api.attribute_of(i, cuda::capability_major),
                       .minor = api.attribute_of(i, cuda::capability_minor),
                       .memory_bytes = memory,
                       .mig = mig,
                       .has_gpudirect = api.attribute_of(i, cuda::has_gpudirect) != 0,
                       .has_dma_buf = api.attribute_of(i, cuda::has_dma_buf) != 0});
  }
}

Strings read_firmware(const nvml::Api& api, nvml::Device device) {
  TextBuffer vbios = {};
  TextBuffer inforom = {};
  TextBuffer gsp = {};
  api.vbios_version(device, vbios.data(), text_room);
  api.inforom_version(device, inforom.data(), text_room);
  api.gsp_version(device, gsp.data());
  return {vbios.data(), inforom.data(), gsp.data()};
}

NvidiaGpu describe_gpu(const nvml::Api& api, nvml::Device device, unsigned index) {
  TextBuffer name = {};
  TextBuffer uuid = {};
  nvml::PciInfo pci = {};
  nvml::Memory memory = {};
  unsigned mig = 0;
  unsigned pending_mig = 0;
  int major = 0;
  int minor = 0;
  api.name(device, name.data(), text_room);
  api.uuid(device, uuid.data(), text_room);
  api.pci_info(device, &pci);
  api.memory(device, &memory);
  api.mig_mode(device, &mig, &pending_mig);
  api.capability(device, &major, &minor);
  return {.index = static_cast<int>(index),
          .name = name.data(),
          .uuid = uuid.data(),
          .pci_address = pci.address.data(),
          .major = major,
          .minor = minor,
          .memory_bytes = memory.total,
          .mig = mig != 0,
          .board = hex(pci.subsystem_id, 8),
          .firmware = read_firmware(api, device)};
}

void send_instances(const Channel& channel, const nvml::Api& api, nvml::Device whole) {
  unsigned places = 0;
  api.most_instances(whole, &places);
  // A place may be empty, or hold another job's instance.
  for (unsigned place = 0; place < places; ++place) {
    nvml::Device instance = nullptr;
    TextBuffer uuid = {};
    if (api.instance(whole, place, &instance) == 0 &&
        api.uuid(instance, uuid.data(), text_room) == 0) {
      channel.send({"instance", uuid.data()});
    }
  }
}

void ask_nvml(const Channel& channel) {
  const nvml::Api api;
  const int status = api.start();
  TextBuffer driver = {};
  unsigned count = 0;
  if (status == 0) {
    api.driver_version(driver.data(), 80);
    api.device_count(&count);
  }
  channel.send({"status", cat(status), driver.data()});
  for (unsigned i = 0; i < count; ++i) {
    nvml::Device device = nullptr;
    const int found = api.by_index(i, &device);
    if (found == 0) {
      const NvidiaGpu gpu = describe_gpu(api, device, i);
      send_gpu(channel, gpu);
      if (gpu.mig) {
        send_instances(channel, api, device);
      }
    } else if (nvml::is_withheld(found)) {
      channel.send({"withheld"});
    } else {
      channel.send({"lost", cat("GPU ", i, " in nvidia-smi's order: ", nvml::describe(found))});
    }
  }
}

CudaView cuda_view(const ChildResult& child) {
  CudaView view = {.mishap = child.mishap};
  for (const Strings& record : child.records) {
    if (record[0] == "absent") {
      view.load_error = record.at(1);
    } else if (record[0] == "library") {
      view.path = record.at(1);
      view.version = number(record.at(2));
    } else if (record[0] == "status") {
      view.status = number(record.at(1));
      view.status_text = record.at(2);
    } else {
      view.gpus.push_back(gpu_from(record));
    }
  }
  return view;
}

NvmlView nvml_view(const ChildResult& child) {
  NvmlView view = {.mishap = child.mishap};
  for (const Strings& record : child.records) {
    if (record[0] == "status") {
      view.status = number(record.at(1));
      view.driver = is_driver_version(record.at(2)) ? record.at(2) : "";
    } else if (record[0] == "lost") {
      view.lost.push_back(record.at(1));
    } else if (record[0] == "withheld") {
      ++view.withheld;
    } else if (record[0] == "instance") {
      view.gpus.back().instances.push_back(record.at(1));
    } else {
      view.gpus.push_back(gpu_from(record));
    }
  }
  return view;
}

bool is_listed_by_cuda(const Host& host, const NvidiaGpu& gpu) {
  return std::ranges::count(host.cuda.gpus, gpu.pci_address, &NvidiaGpu::pci_address) != 0;
}

/// Once CUDA has listed a MIG instance, it leaves out the other GPUs. Each can still be used by a
/// process that names it alone or, for one in MIG mode, one of its instances.
void reach_gpus_behind_mig(Host& host, double seconds) {
  std::vector<NvidiaGpu>& listed = host.cuda.gpus;
  Strings names;
  std::vector<Job> jobs;
  for (const NvidiaGpu& whole : host.nvml.gpus) {
    if (!is_listed_by_cuda(host, whole) && (!whole.mig || !whole.instances.empty())) {
      names.push_back(whole.mig ? whole.instances.front() : whole.uuid);
      jobs.emplace_back([name = names.back()](const Channel& channel) {
        setenv("CUDA_VISIBLE_DEVICES", name.c_str(), 1);
        ask_cuda(channel);
      });
    }
  }
  const std::vector<ChildResult> answers = run_children(jobs, seconds);
  for (std::size_t i = 0; i < answers.size(); ++i) {
    if (const CudaView view = cuda_view(answers[i]);
        view.works() && !is_listed_by_cuda(host, view.gpus[0])) {
      listed.push_back(view.gpus[0]);
      listed.back().index = static_cast<int>(listed.size()) - 1;
      listed.back().reached_as = names[i];
    }
  }
}

/// CUDA cannot list a GPU in MIG mode that has no instance, but it has a health all the same.
void add_gpus_without_instances(Host& host) {
  for (NvidiaGpu gpu : host.nvml.gpus) {
    if (gpu.mig && !is_listed_by_cuda(host, gpu)) {
      gpu.index = static_cast<int>(host.cuda.gpus.size());
      host.cuda.gpus.push_back(gpu);
    }
  }
}

}  // namespace

bool Host::lists(std::string_view pci_address) const {
  const auto is_there = [&](const NvidiaGpu& gpu) {
    return gpu.pci_address.starts_with(pci_address);
  };
  return std::ranges::any_of(cuda.gpus, is_there) || std::ranges::any_of(nvml.gpus, is_there);
}

bool Host::has_lone_gpu() const {
  const auto on_bus =
      std::ranges::count(machine.nvidia_gpus_on_bus, false, &BusGpu::passed_through);
  return on_bus <= 1 && nvml.gpus.size() + nvml.lost.size() + nvml.withheld <= 1;
}

Host survey_host(const Options& options) {
  Job libfabric = ask_libfabric;
  if (options.passive) {
    // As a client of MPS, the probe would wait for another user's server to end.
    setenv("CUDA_MPS_PIPE_DIRECTORY", "/nonexistent", 1);
    // EFA's provider tries out GPUDirect, for which it takes memory on a GPU.
    libfabric = [](const Channel& channel) { channel.send({"absent"}); };
  }
  const auto answers = run_children({ask_cuda, ask_nvml, libfabric}, options.timeout_seconds);
  Host host = {read_machine(options.root), cuda_view(answers[0]), nvml_view(answers[1]),
               read_network(options.root, answers[2])};
  host.machine.has_every_device |= options.whole_host;
  if (host.cuda.works() && !variable("CUDA_VISIBLE_DEVICES") &&
      std::ranges::any_of(host.nvml.gpus, &NvidiaGpu::mig)) {
    reach_gpus_behind_mig(host, options.timeout_seconds);
    if (options.passive) {
      add_gpus_without_instances(host);
    }
  }
  for (NvidiaGpu& gpu : host.cuda.gpus) {
    gpu.mig |= std::ranges::any_of(host.nvml.gpus, [&](const NvidiaGpu& whole) {
      return whole.mig && whole.pci_address == gpu.pci_address;
    });
  }
  return host;
}

}  // namespace stackpin::probe
