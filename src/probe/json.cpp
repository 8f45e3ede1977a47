#include <algorithm>
#include <bit>
#include <cmath>

#include "probe/output.hpp"

namespace stackpin::probe {
namespace {

/// Takes one character off `text`. What is not UTF-8 gives the replacement character.
unsigned take_character(std::string_view& text) {
  const auto first = static_cast<unsigned char>(text.front());
  const auto length = static_cast<unsigned>(std::countl_one(first));
  text.remove_prefix(1);
  if (length == 0) {
    return first;
  }
  unsigned code = first & (0x7fU >> length);
  unsigned taken = 1;
  for (; taken < length && !text.empty(); ++taken, text.remove_prefix(1)) {
    const auto next = static_cast<unsigned char>(text.front());
    if (std::countl_one(next) != 1) {
      break;
    }
    code = (code << 6U) | (next & 0x3fU);
  }
  const bool valid = length >= 2 && length <= 4 && taken == length && code >= 0x80 &&
                     code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
  return valid ? code : 0xfffd;
}

std::string quote(std::string_view text) {
  std::string json = "\"";
  while (!text.empty()) {
    const unsigned code = take_character(text);
    if (code > 0xffff) {
      json += cat("\\u", hex(0xd7c0 + (code >> 10U), 4), "\\u", hex(0xdc00 + (code & 0x3ffU), 4));
    } else if (code < ' ' || code > '~') {
      json += "\\u" + hex(code, 4);
    } else {
      json += code == '"' || code == '\\' ? "\\" : "";
      json += static_cast<char>(code);
    }
  }
  return json + "\"";
}

std::string quote_or_null(std::string_view text) {
  return text.empty() ? "null" : quote(text);
}

const char* boolean(bool value) {
  return value ? "true" : "false";
}

using Members = std::vector<std::pair<std::string, std::string>>;

std::string object(const Members& members, const char* separator = ", ") {
  Strings parts;
  for (const auto& [key, value] : members) {
    parts.push_back(cat(quote(key), ": ", value));
  }
  return cat("{", join(parts, separator), "}");
}

template <typename Figures>
std::string figures(const Figures& named) {
  Members members;
  for (const auto& [name, value] : named) {
    members.emplace_back(name, std::isfinite(value) ? fixed(value, 3) : "0");
  }
  return object(members);
}

/// With an item on each line.
template <typename Items, typename Describe>
std::string array(const Items& items, Describe describe) {
  Strings lines;
  for (const auto& item : items) {
    lines.push_back("\n  " + object(describe(item)));
  }
  return cat("[", join(lines, ","), "]");
}

Members describe_check(const Check& check) {
  return {{"name", quote(check.name)},
          {"status", quote(name_of(check.status))},
          {"device", quote_or_null(check.device)},
          {"seconds", fixed(check.seconds, 3)},
          {"detail", quote(check.detail)},
          {"measurements", figures(check.measurements)}};
}

Members describe_finding(const Finding& finding) {
  return {{"code", quote(finding.code)},
          {"severity", quote(name_of(finding.severity))},
          {"package", "null"},
          {"message", quote(finding.message)},
          {"hint", quote(finding.hint)}};
}

Members gpu_members(const NvidiaGpu& gpu) {
  return {{"device", quote(gpu.device())},
          {"name", quote(gpu.name)},
          {"capability", quote_or_null(gpu.major == 0 ? "" : cat(gpu.major, ".", gpu.minor))},
          {"memory_bytes", cat(gpu.memory_bytes)},
          {"uuid", quote(gpu.uuid)},
          {"pci_address", quote_or_null(gpu.pci_address)},
          {"mig", boolean(gpu.mig)}};
}

Members describe_port(const RdmaPort& port) {
  return {{"name", quote(port.name)},
          {"kind", quote(port.kind)},
          {"state", quote(port.state)},
          {"rate", quote_or_null(port.rate)}};
}

std::string describe_network(const Network& network) {
  Strings providers = network.libfabric.providers.value_or(Strings());
  std::ranges::transform(providers, providers.begin(), quote);
  return object(
      {{"devices", array(network.ports, describe_port)},
       {"providers", network.libfabric.providers ? cat("[", join(providers, ", "), "]") : "null"}});
}

std::string describe_host(const Host& host) {
  const Machine& machine = host.machine;
  const auto others = [](const std::vector<OtherAccelerator>& all, const char* key) {
    return array(all, [key](const OtherAccelerator& each) {
      return Members{{key, quote(each.kind)}, {"pci_address", quote(each.pci_address)}};
    });
  };
  return object({{"name", quote(machine.name)},
                 {"machine", quote(machine.architecture)},
                 {"kernel", quote(machine.kernel)},
                 {"glibc", quote(machine.glibc)},
                 {"container", boolean(machine.in_container)},
                 {"shared_memory_bytes",
                  machine.shared_memory_bytes ? cat(*machine.shared_memory_bytes) : "null"},
                 {"driver", quote_or_null(host.driver())},
                 {"cuda", quote_or_null(cuda_release(host.cuda.version))},
                 {"libcuda", quote_or_null(host.cuda.path)},
                 {"nvidia_gpus_on_bus", cat(machine.nvidia_gpus_on_bus.size())},
                 {"gpus", array(host.gpus(), gpu_members)},
                 {"amd_gpus", others(machine.amd_gpus, "processor")},
                 {"tpus", others(machine.tpus, "version")},
                 {"fabric", describe_network(host.network)}});
}

}  // namespace

std::string format_json(const Outcome& outcome) {
  Members members = {{"schema", "1"},
                     {"ok", boolean(outcome.status == Exit::yes)},
                     {"timings", figures(outcome.timings)},
                     {"checks", array(outcome.checks, describe_check)},
                     {"findings", array(outcome.findings, describe_finding)}};
  if (outcome.host) {
    members.emplace_back("host", describe_host(*outcome.host));
  }
  if (!outcome.error.empty()) {
    members.emplace_back("error",
                         object({{"message", quote(outcome.error)}, {"hint", quote(usage_hint)}}));
  }
  return object(members, ",\n ") + "\n";
}

}  // namespace stackpin::probe
