#include "layers/forwarding_library.hpp"

#include <elf.h>

#include <array>
#include <bit>
#include <vector>

namespace stackpin {
namespace {

static_assert(std::endian::native == std::endian::little, "the structures are written as they are");

template <typename Plain>
std::string bytes_of(const Plain& value) {
  const auto bytes = std::bit_cast<std::array<char, sizeof(Plain)>>(value);
  return {bytes.begin(), bytes.end()};
}

}  // namespace

std::string forwarding_library(const Strings& paths, const Platform& platform) {
  // One bucket and one chain, both empty, for the null symbol that every table starts with.
  constexpr std::array<Elf64_Word, 4> hash = {1, 1, 0, 0};
  constexpr Elf64_Half segment_count = 3;
  constexpr Elf64_Addr hash_at = sizeof(Elf64_Ehdr) + (segment_count * sizeof(Elf64_Phdr));
  constexpr Elf64_Addr symbols_at = hash_at + sizeof(hash);
  constexpr Elf64_Addr dynamic_at = symbols_at + sizeof(Elf64_Sym);
  // The largest page of either processor.
  constexpr Elf64_Xword page = 0x10000;

  std::string names(1, '\0');
  std::vector<Elf64_Dyn> dynamic;
  for (const std::string& path : paths) {
    dynamic.push_back({DT_NEEDED, {names.size()}});
    names += path + '\0';
  }
  const Elf64_Xword dynamic_size = (dynamic.size() + 6) * sizeof(Elf64_Dyn);
  dynamic.insert(dynamic.end(), {{DT_HASH, {hash_at}},
                                 {DT_SYMTAB, {symbols_at}},
                                 {DT_SYMENT, {sizeof(Elf64_Sym)}},
                                 {DT_STRTAB, {dynamic_at + dynamic_size}},
                                 {DT_STRSZ, {names.size()}},
                                 {DT_NULL, {0}}});
  const Elf64_Xword size = dynamic_at + dynamic_size + names.size();

  const Elf64_Ehdr header = {
      .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
      .e_type = ET_DYN,
      .e_machine = elf_machine(platform),
      .e_version = EV_CURRENT,
      .e_phoff = sizeof(Elf64_Ehdr),
      .e_ehsize = sizeof(Elf64_Ehdr),
      .e_phentsize = sizeof(Elf64_Phdr),
      .e_phnum = segment_count};
  // The loader writes to the dynamic section, and without the third it wants a stack that executes.
  const std::array<Elf64_Phdr, segment_count> segments = {
      {{PT_LOAD, PF_R | PF_W, 0, 0, 0, size, size, page},
       {PT_DYNAMIC, PF_R | PF_W, dynamic_at, dynamic_at, dynamic_at, dynamic_size, dynamic_size, 8},
       {PT_GNU_STACK, PF_R | PF_W, 0, 0, 0, 0, 0, 16}}};
  std::string file = bytes_of(header) + bytes_of(segments) + bytes_of(hash) + bytes_of(Elf64_Sym{});
  for (const Elf64_Dyn& entry : dynamic) {
    file += bytes_of(entry);
  }
  return file + names;
}

std::uint16_t elf_machine(const Platform& platform) {
  return platform == linux_amd64 ? EM_X86_64 : EM_AARCH64;
}

}  // namespace stackpin
