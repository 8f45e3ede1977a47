#pragma once

#include <span>

#include "probe/health.hpp"
#include "probe/session.hpp"

// The checks that run on a GPU. Each needs an open session, which must conclude() it.

namespace stackpin::probe {

/// Loads the general kernels, which the later checks need.
void check_launch(Session& session, Result& result);
void check_atomics(Session& session, Result& result);

void check_gemm_fp32(Session& session, Result& result);
void check_gemm_fp64(Session& session, Result& result);
void check_gemm_tensor(Session& session, Result& result);

/// Repeats the products, and compares each with one that the host has checked.
void check_burn(Session& session, Monitor& monitor, double seconds, Result& result);

/// `thorough` takes most of the free memory.
void check_memory(Session& session, bool thorough, Result& result);
void check_device_copy(Session& session, Result& result);
void check_host_copy(Session& session, Monitor& monitor, const Turns& turns, Result& result);

/// Makes a seed that differs between runs, so that what a former run left in memory cannot pass.
Word fresh_seed();

void fill_with_pattern(Session& session, const Buffer& buffer, Word seed);

/// These say what differs from the pattern. Empty when nothing does.
std::string verify_on_host(std::span<const Word> words, Word seed, Word first_index = 0);
std::string verify_on_gpu(Session& session, const Buffer& buffer, Word seed);

inline double gigabytes_per_second(std::size_t bytes, double seconds) {
  return static_cast<double>(bytes) / seconds / 1e9;
}

Trouble wrong_result();

}  // namespace stackpin::probe
