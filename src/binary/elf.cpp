#include "binary/elf.hpp"

#include <elf.h>

#include <algorithm>
#include <cstddef>

namespace stackpin {
namespace {

// Symbols of deeply nested templates, and Bazel's search paths, reach tens of kilobytes.
constexpr std::size_t longest_text = std::size_t{1} << 20U;
constexpr std::size_t longest_name = 4096;
constexpr std::size_t most_entries = 4096;
constexpr unsigned cuda_entry_point = 0x10;

std::string_view string_at(std::string_view table, std::uint64_t offset, std::size_t longest) {
  const std::string_view rest =
      table.substr(std::min<std::uint64_t>(offset, table.size()), longest);
  const std::size_t end = rest.find('\0');
  if (end == std::string_view::npos) {
    throw malformed("a name in it lies outside its string table");
  }
  return rest.substr(0, end);
}

/// Names may share the bytes of their table, which is how a small one could stand for gigabytes.
class NameTally {
 public:
  explicit NameTally(std::string_view table) : m_left((most_uses * table.size()) + longest_text) {}

  std::string_view add(std::string_view name) {
    if (name.size() > m_left) {
      throw malformed("the names in it overlap far more than a linker's do");
    }
    m_left -= name.size();
    return name;
  }

 private:
  static constexpr std::size_t most_uses = 16;

  std::size_t m_left;
};

/// Bounds the work that a damaged table can cause.
void count_entry(std::size_t& entries) {
  if (++entries > most_entries) {
    throw malformed("its dynamic tables are damaged");
  }
}

}  // namespace

bool Elf::is_foreign(std::string_view bytes) {
  return has_magic(bytes) && bytes.size() >= sizeof(Elf32_Ehdr) &&
         (bytes[EI_CLASS] == ELFCLASS32 || bytes[EI_DATA] == ELFDATA2MSB);
}

Elf::Elf(std::string_view bytes) : m_bytes(bytes) {
  const std::string_view header = m_bytes.slice(0, sizeof(Elf64_Ehdr));
  if (!has_magic(header) || header[EI_CLASS] != ELFCLASS64 || header[EI_DATA] != ELFDATA2LSB) {
    throw malformed("it has no valid ELF header");
  }
  check_segments();
  read_sections();
}

Bytes Elf::segments() const {
  return Bytes(m_bytes.slice(m_bytes.u64(offsetof(Elf64_Ehdr, e_phoff)),
                             m_bytes.u16(offsetof(Elf64_Ehdr, e_phnum)) * sizeof(Elf64_Phdr)));
}

bool Elf::needs_executable_stack() const {
  const Bytes table = segments();
  for (std::size_t at = 0; at < table.size(); at += sizeof(Elf64_Phdr)) {
    if (table.u32(at) == PT_GNU_STACK) {
      return (table.u32(at + offsetof(Elf64_Phdr, p_flags)) & PF_X) != 0;
    }
  }
  // On x86-64 the loader assumes it of a library that does not say.
  return machine() == EM_X86_64 && find(SHT_DYNAMIC) != nullptr;
}

void Elf::check_segments() const {
  const Bytes table = segments();
  for (std::size_t at = 0; at < table.size(); at += sizeof(Elf64_Phdr)) {
    const std::uint64_t size = table.u64(at + offsetof(Elf64_Phdr, p_filesz));
    if (table.u32(at) == PT_LOAD && size > 0) {
      static_cast<void>(m_bytes.slice(table.u64(at + offsetof(Elf64_Phdr, p_offset)), size));
    }
  }
}

void Elf::read_sections() {
  const Bytes table(m_bytes.slice(m_bytes.u64(offsetof(Elf64_Ehdr, e_shoff)),
                                  m_bytes.u16(offsetof(Elf64_Ehdr, e_shnum)) * sizeof(Elf64_Shdr)));
  for (std::size_t at = 0; at < table.size(); at += sizeof(Elf64_Shdr)) {
    const std::uint64_t flags = table.u64(at + offsetof(Elf64_Shdr, sh_flags));
    ElfSection section = {.type = table.u32(at + offsetof(Elf64_Shdr, sh_type)),
                          .link = table.u32(at + offsetof(Elf64_Shdr, sh_link))};
    section.is_data =
        section.type == SHT_PROGBITS && (flags & SHF_ALLOC) != 0 && (flags & SHF_EXECINSTR) == 0;
    // Cubins have processor-specific sections that, like .bss, take no room in the file.
    if (section.type != SHT_NOBITS && section.type != SHT_NULL && section.type < SHT_LOPROC) {
      section.bytes = m_bytes.slice(table.u64(at + offsetof(Elf64_Shdr, sh_offset)),
                                    table.u64(at + offsetof(Elf64_Shdr, sh_size)));
    }
    m_sections.push_back(section);
  }
  const std::size_t names = m_bytes.u16(offsetof(Elf64_Ehdr, e_shstrndx));
  if (m_sections.empty()) {
    return;
  }
  if (names >= m_sections.size()) {
    throw malformed("its table of section names is missing");
  }
  NameTally tally(m_sections[names].bytes);
  for (std::size_t i = 0; i < m_sections.size(); ++i) {
    m_sections[i].name = tally.add(
        string_at(m_sections[names].bytes, table.u32(i * sizeof(Elf64_Shdr)), longest_text));
  }
}

const ElfSection* Elf::find(std::uint32_t type) const {
  const auto found = std::ranges::find(m_sections, type, &ElfSection::type);
  return found != m_sections.end() ? &*found : nullptr;
}

std::string_view Elf::string_of(const ElfSection& section, std::uint64_t offset,
                                bool may_be_long) const {
  if (section.link >= m_sections.size()) {
    throw malformed("one of its string tables is missing");
  }
  return string_at(m_sections[section.link].bytes, offset,
                   may_be_long ? longest_text : longest_name);
}

void Elf::for_each_needed_version(const VersionVisitor& visit) const {
  const ElfSection* section = find(SHT_GNU_verneed);
  if (section == nullptr || section->bytes.empty()) {
    return;
  }
  const Bytes table(section->bytes);
  std::size_t entries = 0;
  for (std::uint64_t at = 0, step = 1; step != 0; at += step) {
    count_entry(entries);
    const std::string_view library =
        string_of(*section, table.u32(at + offsetof(Elf64_Verneed, vn_file)));
    std::uint64_t version = at + table.u32(at + offsetof(Elf64_Verneed, vn_aux));
    for (unsigned left = table.u16(at + offsetof(Elf64_Verneed, vn_cnt)); left > 0; --left) {
      count_entry(entries);
      if ((table.u16(version + offsetof(Elf64_Vernaux, vna_flags)) & VER_FLG_WEAK) == 0) {
        visit(table.u16(version + offsetof(Elf64_Vernaux, vna_other)), library,
              string_of(*section, table.u32(version + offsetof(Elf64_Vernaux, vna_name))));
      }
      version += table.u32(version + offsetof(Elf64_Vernaux, vna_next));
    }
    step = table.u32(at + offsetof(Elf64_Verneed, vn_next));
  }
}

ElfLinkage Elf::linkage() const {
  ElfLinkage linkage;
  std::size_t entries = 0;
  if (const ElfSection* section = find(SHT_DYNAMIC)) {
    const Bytes table(section->bytes);
    for (std::size_t at = 0; at < table.size() && table.u64(at) != DT_NULL;
         at += sizeof(Elf64_Dyn)) {
      count_entry(entries);
      const std::uint64_t tag = table.u64(at);
      const auto text = [&] {
        return string_of(*section, table.u64(at + offsetof(Elf64_Dyn, d_un)),
                         tag == DT_RPATH || tag == DT_RUNPATH);
      };
      if (tag == DT_NEEDED) {
        linkage.needed.emplace_back(text());
      } else if (tag == DT_SONAME) {
        linkage.soname = text();
      } else if (tag == DT_RPATH || tag == DT_RUNPATH) {
        linkage.search_path = split_words(text(), ":");
      }
    }
  }
  for_each_needed_version([&](std::uint16_t, std::string_view library, std::string_view version) {
    linkage.needed_versions[std::string(library)].emplace(version);
  });
  if (const ElfSection* section = find(SHT_GNU_verdef);
      section != nullptr && !section->bytes.empty()) {
    const Bytes table(section->bytes);
    for (std::uint64_t at = 0, step = 1; step != 0; at += step) {
      count_entry(entries);
      linkage.defined_versions.emplace(
          string_of(*section, table.u32(at + table.u32(at + offsetof(Elf64_Verdef, vd_aux)))));
      step = table.u32(at + offsetof(Elf64_Verdef, vd_next));
    }
  }
  return linkage;
}

void Elf::for_each_dynamic_symbol(const std::function<void(const ElfSymbol&)>& visit) const {
  const ElfSection* section = find(SHT_DYNSYM);
  if (section == nullptr) {
    return;
  }
  std::map<std::uint16_t, std::string_view> library_by_version;
  for_each_needed_version([&](std::uint16_t index, std::string_view library, std::string_view) {
    library_by_version[index] = library;
  });
  const ElfSection* versions = find(SHT_GNU_versym);
  NameTally tally(section->link < m_sections.size() ? m_sections[section->link].bytes : "");
  const Bytes table(section->bytes);
  for (std::size_t index = 1; index < table.size() / sizeof(Elf64_Sym); ++index) {
    const std::size_t at = index * sizeof(Elf64_Sym);
    const unsigned binding = ELF64_ST_BIND(table.u8(at + offsetof(Elf64_Sym, st_info)));
    if (binding == STB_LOCAL) {
      continue;
    }
    ElfSymbol symbol = {.name = tally.add(string_of(*section, table.u32(at), true)),
                        .defined = table.u16(at + offsetof(Elf64_Sym, st_shndx)) != SHN_UNDEF,
                        .weak = binding == STB_WEAK};
    if (!symbol.defined && versions != nullptr) {
      const auto found = library_by_version.find(Bytes(versions->bytes).u16(2 * index) & 0x7fffU);
      symbol.library = found != library_by_version.end() ? found->second : "";
    }
    visit(symbol);
  }
}

bool Elf::defines_kernel() const {
  const ElfSection* section = find(SHT_SYMTAB);
  const Bytes table(section != nullptr ? section->bytes : "");
  for (std::size_t at = 0; at + sizeof(Elf64_Sym) <= table.size(); at += sizeof(Elf64_Sym)) {
    if (ELF64_ST_TYPE(table.u8(at + offsetof(Elf64_Sym, st_info))) == STT_FUNC &&
        (table.u8(at + offsetof(Elf64_Sym, st_other)) & cuda_entry_point) != 0 &&
        table.u16(at + offsetof(Elf64_Sym, st_shndx)) != SHN_UNDEF) {
      return true;
    }
  }
  return false;
}

}  // namespace stackpin
