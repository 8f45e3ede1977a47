#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "binary/elf.hpp"
#include "model/wheel_facts.hpp"

namespace stackpin {

/// What one shared library needs, gives and can run.
struct LibraryFacts {
  /// Relative to site-packages.
  std::string path;
  std::uint16_t machine = 0;
  ElfLinkage linkage;
  /// Symbols that it must find, other than Python's and the C and C++ runtimes'. Each comes with
  /// the library that its version names, if it has one.
  std::map<std::string, std::string> imports;
  /// The symbol_hash() of each symbol that it defines, sorted.
  std::vector<std::uint64_t> exports;
  /// It uses NumPy's C API as NumPy 1 had it.
  bool needs_numpy_1 = false;
  bool needs_executable_stack = false;
  /// If it calls dlopen: the names of libraries among its strings, which it may open.
  std::set<std::string> named_libraries;
  /// If it is a compiler: the architectures that it names, such as 90 for 9.0.
  std::set<unsigned> compiles_for;

  /// From .nv_fatbin and .hip_fatbin: what the compiler registers with the runtime.
  CodeCounts linked_code;
  /// The containers there that have no kernel.
  CodeCounts stubs;
  /// Fatbins among other data, which host code loads by itself.
  CodeCounts embedded_code;
  /// From __nv_relfatbin: the inputs of a device link.
  CodeCounts relocatable_code;

  /// Why the rest is incomplete. Empty when all was read.
  std::string unreadable;
  /// The file breaks the rules of its format, rather than being in a form that we do not know.
  bool corrupt = false;
};

/// The newest GLIBC_ or GLIBCXX_ version that a C or C++ runtime defines.
std::optional<Version> newest_glibc_version(const LibraryFacts& runtime);

/// The same on every machine, since it is cached.
std::uint64_t symbol_hash(std::string_view name);

/// An outline leaves out this many low bits of each hash, so they never count. Among a million
/// symbols, the rest mistake one missing symbol in a million for one that is there.
inline constexpr unsigned spare_hash_bits = 24;

/// `exports` is sorted.
bool has_symbol(const std::vector<std::uint64_t>& exports, std::string_view name);

/// Whether a file's name is that of a shared library: x.so, or x.so.1.2.
bool is_library_name(std::string_view path);

/// "ptxas", "NVRTC" or "NVVM" for the file of such a compiler, and otherwise empty.
std::string_view compiler_kind(std::string_view path);

/// Whether the audit reads a file of this name: a shared library, or a compiler.
bool is_audited_binary(std::string_view path);

/// Never throws for bad bytes: what cannot be read is recorded in the facts.
LibraryFacts scan_library(std::string path, std::string_view bytes);

}  // namespace stackpin
