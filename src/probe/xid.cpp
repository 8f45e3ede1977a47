#include <algorithm>
#include <array>
#include <set>

#include "probe/kernel_log.hpp"

namespace stackpin::probe {
namespace {

struct Action {
  Severity severity;
  std::string_view name;
  const char* hint;
};

constexpr std::array<Action, 11> actions = {{
    {Severity::warning, "unknown", "look the number up in NVIDIA's Xid catalog"},
    {Severity::note, "none", "nothing needs to be done"},
    {Severity::note, "program", "this is most often a bug in the program that ran"},
    {Severity::warning, "restart", "start the program again; if it recurs, have the GPU examined"},
    {Severity::warning, "watch", "the GPU can stay at work; if it recurs, have it examined"},
    {Severity::warning, "vendor", "ask the GPU's vendor"},
    {Severity::error, "update", "install drivers on the host and in the guest that go together"},
    {Severity::error, "reset",
     "stop its jobs, and run `nvidia-smi --gpu-reset`; if it recurs, have the GPU examined"},
    {Severity::error, "drain",
     "stop its jobs, and check again, since the driver may then ask for a reset"},
    {Severity::error, "reboot", "reboot; if it recurs, have the GPU reseated or replaced"},
    {Severity::error, "power", "switch the host off, and check the GPU's power cables"},
}};

constexpr std::uint64_t recovery_changed = 154;

struct Xid {
  std::string action = "unknown";
  std::string meaning = "a number that is not known";
};

bool covers(const std::string& ranges, std::uint64_t number) {
  return std::ranges::any_of(split(ranges, ','), [&](const std::string& range) {
    const auto first = leading_number(range);
    return first && *first <= number &&
           number <= leading_number(after(range, "-")).value_or(*first);
  });
}

Xid look_up(const DriverEvent& event) {
  Xid xid;
  for (const std::string& line : split(xid_table(), '\n')) {
    if (const Strings row = split(line, '\t'); row.size() == 3 && covers(row[0], event.number)) {
      xid = {row[1], row[2]};
    }
  }
  // "GPU recovery action changed from 0x0 (None) to 0x2 (Node Reboot Required)".
  const std::string_view asked =
      event.number == recovery_changed ? after(event.text, ") to 0x") : "";
  if (asked.starts_with("0 ")) {
    return {"none", "the driver no longer asks for a recovery action"};
  }
  if (contains(asked, "Reboot")) {
    xid.action = "reboot";
  } else if (contains(asked, "P2P") || contains(asked, "IMEX")) {
    xid.action = "drain";
  }
  // NVLink 5 says itself whether the link survived.
  if (contains(event.text, " Nonfatal ")) {
    return {"watch", xid.meaning + " that was not fatal"};
  }
  return xid;
}

/// A GPU that has fallen off the bus is in neither library's list, and nor is another job's.
bool is_of_another_job(const Host& host, const DriverEvent& event) {
  const bool is_on_bus = std::ranges::any_of(
      host.machine.nvidia_gpus_on_bus,
      [&](const BusGpu& gpu) { return gpu.pci_address.starts_with(event.address); });
  const bool may_be_hidden =
      host.nvml.withheld != 0 || (is_on_bus && !host.machine.has_every_device);
  return host.lists(event.address) ||
         (may_be_hidden && host.nvml.lost.empty() && event.number != fallen_off_the_bus);
}

void report_xid(const Host& host, const DriverEvent& event, Result& result) {
  const Xid xid = look_up(event);
  const auto* const known = std::ranges::find(actions, xid.action, &Action::name);
  const Action& action = known == actions.end() ? actions[0] : *known;
  const auto gpu = std::ranges::find_if(host.gpus(), [&](const NvidiaGpu& each) {
    return each.pci_address.starts_with(event.address);
  });
  const bool ours = gpu != host.gpus().end();
  const std::string message = cat(ours ? gpu->device() : "the GPU at " + event.address, " had Xid ",
                                  event.number, " (", xid.meaning, ") ", event.when());
  const bool counts = event.is_current() && (ours || !is_of_another_job(host, event));
  if (counts && action.name == "unknown" && !result.failed()) {
    result.skip(message);
  }
  result.report(counts ? action.severity : std::max(action.severity, Severity::warning),
                {"xid", action.hint}, message);
}

/// The driver grades most of them itself. None for the lines of detail that follow an error.
std::optional<Severity> severity_of_sxid(const std::string& text) {
  if (text.starts_with("Data {") || text.starts_with("Severity ")) {
    return std::nullopt;
  }
  if (text.starts_with("Correctable")) {
    return Severity::note;
  }
  const bool is_fatal =
      text.starts_with("Fatal") || contains(text, "Shutting Down") || contains(text, "SOE HALTED");
  return is_fatal ? Severity::error : Severity::warning;
}

}  // namespace

Result check_xids(const Host& host, const DriverEvents& events) {
  Result result = {{.name = "xid"}};
  result.pass(std::ranges::all_of(events, &DriverEvent::is_of_switch)
                  ? "none in the last 24 hours of the kernel's log"
                  : "no fault of these GPUs in the last hour");
  std::set<std::string> seen;
  for (const DriverEvent& event : events) {
    const std::string kind = cat(event.address, " ", event.number,
                                 contains(event.text, " Nonfatal ") ? " nonfatal" : "");
    if (!event.is_of_switch && seen.insert(kind).second) {
      report_xid(host, event, result);
    }
  }
  return result;
}

Result check_sxids(const DriverEvents& events) {
  Result result = {{.name = "sxid"}};
  result.pass("no fatal error of an NVSwitch in the last hour");
  std::set<std::string> seen;
  for (const DriverEvent& event : events) {
    const auto severity = event.is_of_switch ? severity_of_sxid(event.text) : std::nullopt;
    if (severity &&
        seen.insert(cat(event.address, " ", event.number, " ", name_of(*severity))).second) {
      result.report(
          event.is_current() ? *severity : std::max(*severity, Severity::warning),
          {"sxid", *severity == Severity::error
                       ? "stop all jobs, and reset the GPUs and the switches, or reboot"
                       : "the host can stay at work; if it recurs, read the fabric manager's log"},
          cat("the NVSwitch at ", event.address, " had SXid ", event.number, " (", event.text, ") ",
              event.when()));
    }
  }
  return result;
}

}  // namespace stackpin::probe
