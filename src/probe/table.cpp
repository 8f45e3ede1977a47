#include <algorithm>

#include "probe/output.hpp"

namespace stackpin::probe {
namespace {

std::string padded(std::string text, std::size_t width) {
  text.resize(std::max(width, text.size() + 1), ' ');
  return text;
}

std::string format_host(const Host& host) {
  const Machine& machine = host.machine;
  std::string text =
      cat(machine.name, ": ", machine.architecture, ", glibc ", machine.glibc,
          host.driver().empty() ? "" : ", driver " + host.driver(),
          host.cuda.version == 0 ? "" : ", CUDA " + cuda_release(host.cuda.version), "\n");
  for (const NvidiaGpu& gpu : host.gpus()) {
    text += cat(padded(gpu.device(), 7), gpu.name, ", sm_", gpu.major, gpu.minor, ", ",
                binary_size(gpu.memory_bytes), ", at ", gpu.pci_address, "\n");
  }
  for (const OtherAccelerator& gpu : machine.amd_gpus) {
    text += cat("AMD ", gpu.kind, ", at ", gpu.pci_address, "\n");
  }
  for (const OtherAccelerator& tpu : machine.tpus) {
    text += cat("TPU ", tpu.kind, ", at ", tpu.pci_address, "\n");
  }
  return text;
}

}  // namespace

std::string cuda_release(int version) {
  return version == 0 ? "" : cat(version / 1000, ".", version % 1000 / 10);
}

std::string format_text(const Outcome& outcome) {
  std::string text = outcome.host ? format_host(*outcome.host) + "\n" : "";
  for (const Check& check : outcome.checks) {
    const bool failed = check.status == CheckStatus::fail;
    text += cat(padded(failed ? "FAIL" : name_of(check.status), 6), padded(check.name, 15),
                padded(check.device.empty() ? "-" : check.device, 8),
                padded(fixed(check.seconds, 1) + " s", 8), check.detail, "\n");
  }
  for (const Finding& finding : outcome.findings) {
    text += cat(name_of(finding.severity), "[", finding.code, "]: ", finding.message,
                "\n  hint: ", finding.hint, "\n");
  }
  const auto count = [&](CheckStatus status) {
    return std::ranges::count(outcome.checks, status, &Check::status);
  };
  const bool ran = std::ranges::count(outcome.checks, "launch", &Check::name) != 0;
  text += cat(outcome.status == Exit::yes ? "OK: " : "FAILED: ", count(CheckStatus::pass),
              " passed, ", count(CheckStatus::fail), " failed, ", count(CheckStatus::skip),
              " skipped", ran ? "\n" : "; no kernel was run\n");
  // Names and paths come from outside, and could drive the terminal.
  std::ranges::replace_if(
      text, [](char c) { return c != '\n' && static_cast<unsigned char>(c) < ' '; }, '?');
  return text;
}

}  // namespace stackpin::probe
