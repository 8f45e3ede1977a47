// libFuzzer's entry point, for the target that FUZZ_TARGET names.

#include <csignal>
#include <cstdint>

#include "target.hpp"
#include "util/environment.hpp"

// NOLINTBEGIN(readability-identifier-naming): libFuzzer sets the names.

/// libFuzzer's own limit is on the clock, which says little on a busy machine. SIGUSR1 asks it to
/// stop.
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  std::signal(SIGXCPU, [](int /*signal*/) { std::raise(SIGUSR1); });
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace stackpin;
  static const fuzz::Parsers& target = fuzz::targets().at(get_env("FUZZ_TARGET").value_or(""));
  fuzz::feed(target, {reinterpret_cast<const char*>(data), size});
  return 0;
}

// NOLINTEND(readability-identifier-naming)
