#pragma once

#include "probe/host.hpp"
#include "probe/result.hpp"

// The errors that NVIDIA's driver reports in the kernel's log: Xids for GPUs, and SXids for
// NVSwitches.

namespace stackpin::probe {

inline constexpr std::uint64_t fallen_off_the_bus = 79;

struct DriverEvent {
  bool is_of_switch = false;
  /// "0000:3b:00".
  std::string address;
  std::uint64_t number = 0;
  /// What follows the number, without any process's name.
  std::string text;
  /// In seconds.
  std::uint64_t age = 0;
  bool is_before_reload = false;

  /// The log does not show a GPU's reset, so an old fault may have been dealt with.
  [[nodiscard]] bool is_current() const { return age < 3600 && !is_before_reload; }
  /// "5 minutes ago".
  [[nodiscard]] std::string when() const;
};

using DriverEvents = std::vector<DriverEvent>;

Result check_xids(const Host& host, const DriverEvents& events);
Result check_sxids(const DriverEvents& events);

/// `xid`, and `sxid` where there is a sign of a switch.
Results check_kernel_log(const Host& host, const std::string& root);

/// The text of data/xids.tsv.
const char* xid_table();

}  // namespace stackpin::probe
