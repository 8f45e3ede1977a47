#include "probe/kernel_log.hpp"

#include <algorithm>

#include "probe/system.hpp"

namespace stackpin::probe {
namespace {

constexpr std::uint64_t day = 86400;

/// From "NVRM: Xid (PCI:0000:3b:00): 79, pid=1, name=python, ...", or
/// "nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 20034, Fatal, ...".
std::optional<DriverEvent> parse_event(std::string_view line) {
  // Some drivers say only this.
  if (contains(after(line, "NVRM: GPU "), ": GPU has fallen off the bus")) {
    return DriverEvent{.address = split(after(line, "NVRM: GPU "), '.').front(),
                       .number = fallen_off_the_bus};
  }
  const bool is_of_gpu = contains(line, "NVRM: Xid (");
  const std::string_view rest = after(line, is_of_gpu ? "NVRM: Xid (" : ": SXid (");
  const auto number = leading_number(after(rest, "): "));
  if (!number) {
    return std::nullopt;
  }
  const std::string_view place = rest.substr(0, rest.find_first_of("). "));
  std::string_view text = after(after(rest, "): "), ", ");
  if (contains(text, ", name=")) {
    text = after(after(text, ", name="), ", ");
  }
  return DriverEvent{!is_of_gpu, std::string(place.starts_with("PCI:") ? place.substr(4) : place),
                     *number, std::string(text)};
}

/// Those of the last 24 hours, the newest first. Nothing if the log cannot be read.
/// A record is "3,812,5140900,-;TEXT", with its time in microseconds third.
std::optional<DriverEvents> read_driver_events(const std::string& root) {
  const auto log = read_text(root + "/dev/kmsg");
  const auto uptime = leading_number(first_line(root + "/proc/uptime"));
  if (!log || log->empty() || !uptime) {
    return std::nullopt;
  }
  Strings lines = split(*log, '\n');
  std::ranges::reverse(lines);
  DriverEvents events;
  bool was_reloaded = false;
  for (const std::string& line : lines) {
    was_reloaded |= after(line, ";").starts_with("NVRM: loading NVIDIA");
    const std::uint64_t time = leading_number(after(after(line, ","), ",")).value_or(0) / 1'000'000;
    const std::uint64_t age = *uptime - std::min(time, *uptime);
    if (auto event = parse_event(line); event && age < day) {
      event->age = age;
      event->is_before_reload = was_reloaded;
      events.push_back(*event);
    }
  }
  return events;
}

}  // namespace

std::string DriverEvent::when() const {
  return cat(count_of(age / 60, "minute"), " ago",
             is_before_reload ? ", before the driver was loaded again" : "");
}

Results check_kernel_log(const Host& host, const std::string& root) {
  const std::optional<DriverEvents> read = read_driver_events(root);
  const DriverEvents events = read.value_or(DriverEvents());
  Results results = {check_xids(host, events)};
  if (host.machine.has_nvswitch || std::ranges::any_of(events, &DriverEvent::is_of_switch)) {
    results.push_back(check_sxids(events));
  }
  for (Result& result : results) {
    if (!read) {
      result.skip("the kernel's log cannot be read; that takes root, on the host");
    }
  }
  return results;
}

}  // namespace stackpin::probe
