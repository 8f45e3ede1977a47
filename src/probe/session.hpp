#pragma once

#include <array>
#include <functional>
#include <string>

#include "probe/cuda.hpp"
#include "probe/host.hpp"
#include "probe/kernels/contract.hpp"
#include "probe/result.hpp"

namespace stackpin::probe {

/// One GPU's context. After a driver call has failed, the later ones do nothing, so a check reads
/// straight through and conclude() reports the first failure.
class Session {
 public:
  Session(const cuda::Api& driver, const NvidiaGpu& listed) : api(driver), gpu(listed) {}

  const cuda::Api& api;
  const NvidiaGpu& gpu;

  /// Starts the driver, finds the GPU by its UUID, and makes its context current.
  void open();

  void load(const char* ptx);

  template <typename Function, typename... Arguments>
  void call(const Function& function, Arguments... arguments) {
    if (ok()) {
      record(function.name(), function(arguments...));
    }
  }

  /// What call() does with the status, for a caller that lets some failures pass.
  void record(const char* function, int status);

  /// Ends the session, unless an earlier failure has.
  void give_up(const Trouble& trouble, const std::string& cause);

  /// Starts a kernel of the loaded modules. The arguments must have its parameters' sizes.
  template <typename... Arguments>
  void launch(const char* kernel, unsigned blocks, unsigned threads, Arguments... arguments) {
    std::array<void*, sizeof...(Arguments)> pointers = {&arguments...};
    call(api.launch, find_kernel(kernel), blocks, 1U, 1U, threads, 1U, 1U, 0U, nullptr,
         pointers.data(), nullptr);
  }

  /// The shortest of several runs of `work`, in seconds by the GPU's own clock.
  double best_time(int runs, const std::function<void()>& work);

  /// Replaces whatever the check concluded, if a driver call has failed.
  void conclude(Result& result);

  [[nodiscard]] bool ok() const { return m_failure.empty(); }
  [[nodiscard]] const Trouble& trouble() const { return m_trouble; }
  [[nodiscard]] const std::string& failure() const { return m_failure; }
  [[nodiscard]] int device() const { return m_device; }
  [[nodiscard]] cuda::Handle context() const { return m_context; }
  [[nodiscard]] int attribute(int which) const { return api.attribute_of(m_ordinal, which); }

  /// Enough blocks to occupy every multiprocessor.
  [[nodiscard]] unsigned blocks() const;

  std::size_t free_memory();

  /// A buffer size: `wanted`, or an eighth of the free memory if that is less.
  std::size_t affordable(std::size_t wanted);

 private:
  cuda::Handle find_kernel(const char* name);

  Trouble m_trouble;
  std::string m_failure;
  int m_ordinal = 0;
  int m_device = 0;
  cuda::Handle m_context = nullptr;
  cuda::Handle m_start = nullptr;
  cuda::Handle m_stop = nullptr;
  std::vector<cuda::Handle> m_modules;
};

/// Memory on the GPU. It starts with every bit set, which no kernel gives as its result.
class Buffer {
 public:
  Buffer(Session& session, std::size_t bytes);
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  [[nodiscard]] cuda::Address address() const { return m_address; }
  [[nodiscard]] std::size_t bytes() const { return m_bytes; }
  [[nodiscard]] Word words() const { return m_bytes / sizeof(Word); }

  void spoil() const;

  template <typename Value>
  void write(const std::vector<Value>& values, std::size_t first = 0) const {
    m_session.call(m_session.api.upload, m_address + (first * sizeof(Value)), values.data(),
                   values.size() * sizeof(Value));
  }

  template <typename Value>
  [[nodiscard]] std::vector<Value> read(std::size_t count, std::size_t first = 0) const {
    std::vector<Value> values(count);
    m_session.call(m_session.api.download, values.data(), m_address + (first * sizeof(Value)),
                   count * sizeof(Value));
    return values;
  }

 private:
  Session& m_session;
  cuda::Address m_address = 0;
  std::size_t m_bytes;
};

inline constexpr std::size_t mebibyte = 1U << 20U;

}  // namespace stackpin::probe
