#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "binary/bytes.hpp"
#include "util/text.hpp"

namespace stackpin {

struct ElfSection {
  std::string_view name;
  std::uint32_t type = 0;
  /// Loaded, and not code.
  bool is_data = false;
  std::uint32_t link = 0;
  std::string_view bytes;
};

struct ElfSymbol {
  std::string_view name;
  bool defined = false;
  bool weak = false;
  /// For an undefined symbol with a version, the library that must have it.
  std::string_view library;
};

/// What the dynamic loader reads.
struct ElfLinkage {
  std::string soname;
  Strings needed;
  /// DT_RPATH or DT_RUNPATH.
  Strings search_path;
  /// Symbol versions, by the library that must define them.
  std::map<std::string, std::set<std::string>> needed_versions;
  std::set<std::string> defined_versions;
};

/// A 64-bit little-endian ELF file, over bytes that must outlive it. Anything that points outside
/// them throws.
class Elf {
 public:
  explicit Elf(std::string_view bytes);

  static bool has_magic(std::string_view bytes) { return bytes.starts_with("\177ELF"); }

  /// Whether it is 32-bit or big-endian, and so for no platform of ours.
  static bool is_foreign(std::string_view bytes);

  [[nodiscard]] std::uint16_t machine() const { return m_bytes.u16(18); }
  [[nodiscard]] const std::vector<ElfSection>& sections() const { return m_sections; }
  [[nodiscard]] ElfLinkage linkage() const;
  /// Whether the loader would have to make the stack executable for it.
  [[nodiscard]] bool needs_executable_stack() const;
  void for_each_dynamic_symbol(const std::function<void(const ElfSymbol&)>& visit) const;

  /// For a cubin: whether it defines a function that the host can launch.
  [[nodiscard]] bool defines_kernel() const;

 private:
  using VersionVisitor =
      std::function<void(std::uint16_t index, std::string_view library, std::string_view version)>;

  [[nodiscard]] Bytes segments() const;
  void check_segments() const;
  void read_sections();
  [[nodiscard]] const ElfSection* find(std::uint32_t type) const;
  [[nodiscard]] std::string_view string_of(const ElfSection& section, std::uint64_t offset,
                                           bool may_be_long = false) const;
  void for_each_needed_version(const VersionVisitor& visit) const;

  Bytes m_bytes;
  std::vector<ElfSection> m_sections;
};

}  // namespace stackpin
