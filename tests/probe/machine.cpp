#include "machine.hpp"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <sstream>

namespace standin {
namespace {

std::string setting(const char* name, const char* otherwise) {
  const char* value = std::getenv(name);
  return value == nullptr ? otherwise : value;
}

}  // namespace

int gpu_count() {
  return std::stoi(setting("STANDIN_GPUS", "1"));
}

int cuda_version() {
  return std::stoi(setting("STANDIN_CUDA", "12080"));
}

std::string model() {
  return setting("STANDIN_MODEL", "NVIDIA H100 80GB HBM3");
}

std::string driver() {
  return setting("STANDIN_DRIVER", "570.86.15");
}

int multiprocessors() {
  return std::stoi(setting("STANDIN_MULTIPROCESSORS", "2"));
}

std::size_t memory_bytes() {
  return static_cast<std::size_t>(multiprocessors()) << 23U;
}

int capability_major() {
  return std::stoi(setting("STANDIN_CAPABILITY", "9.0"));
}

int capability_minor() {
  return setting("STANDIN_CAPABILITY", "9.0").back() - '0';
}

stackpin::probe::cuda::Uuid uuid_bytes(int gpu) {
  return {
      {0xfe, 0xdc, 0xba, 0x98, 0, 1, 0, 2, 0, 3, 0, 0, 0, 0, 0, static_cast<unsigned char>(gpu)}};
}

std::string uuid(int gpu) {
  char text[64];
  std::snprintf(text, sizeof text, "GPU-fedcba98-0001-0002-0003-%012x", gpu);
  return text;
}

std::string instance_uuid(int gpu, unsigned instance) {
  return "MIG-1" + std::to_string(instance + 1) + uuid(gpu).substr(6);
}

std::string pci_address(int gpu) {
  char text[16];
  std::snprintf(text, sizeof text, "0000:%02X:00.0", 0xca - static_cast<unsigned>(gpu));
  return text_fault("address", gpu).value_or(text);
}

std::size_t reported_memory_bytes(int gpu) {
  const auto bytes = fault("memory", gpu);
  return bytes ? static_cast<std::size_t>(*bytes) : memory_bytes();
}

std::optional<std::string> text_fault(const std::string& name, int gpu) {
  std::istringstream faults(setting("STANDIN_FAULTS", ""));
  for (std::string each; faults >> each;) {
    const std::size_t at = each.find('@');
    const std::size_t equals = each.find('=');
    if (each.substr(0, std::min(at, equals)) == name &&
        (at == std::string::npos || std::stoi(each.substr(at + 1)) == gpu)) {
      return equals == std::string::npos ? "1" : each.substr(0, at).substr(equals + 1);
    }
  }
  return std::nullopt;
}

std::optional<long> fault(const std::string& name, int gpu) {
  const std::optional<std::string> text = text_fault(name, gpu);
  return text ? std::optional(std::stol(*text, nullptr, 0)) : std::nullopt;
}

void hang() {
  while (true) {
    pause();
  }
}

}  // namespace standin
