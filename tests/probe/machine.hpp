#pragma once

// The made-up host that both halves of the stand-in driver show. libcuda.cpp tells how to set it.

#include <optional>
#include <string>

#include "probe/cuda.hpp"

namespace standin {

int gpu_count();
std::string model();
std::string driver();
int cuda_version();
int capability_major();
int capability_minor();
int multiprocessors();
std::size_t memory_bytes();

stackpin::probe::cuda::Uuid uuid_bytes(int gpu);
std::string uuid(int gpu);
std::string instance_uuid(int gpu, unsigned instance);
/// "0000:CA:00.0".
std::string pci_address(int gpu);
/// What it claims to have. It hands out only memory_bytes().
std::size_t reported_memory_bytes(int gpu);

/// The value of a fault that is set for this GPU. For -1, of one that is set for all.
std::optional<long> fault(const std::string& name, int gpu = -1);

/// The same for a value that is no number.
std::optional<std::string> text_fault(const std::string& name, int gpu = -1);

[[noreturn]] void hang();

}  // namespace standin
