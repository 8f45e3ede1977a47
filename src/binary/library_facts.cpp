#include "binary/library_facts.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "binary/offload_bundle.hpp"
#include "util/characters.hpp"

namespace stackpin {
namespace {

bool holds(std::string_view bytes, std::string_view text) {
  return !bytes.empty() && memmem(bytes.data(), bytes.size(), text.data(), text.size()) != nullptr;
}

/// Wheels cannot hold links, so some have a linker script or a link's text under a library's name.
bool is_short_text(std::string_view bytes) {
  return !bytes.empty() && bytes.size() < 4096 && bytes[0] != '\177' && is_utf8(bytes) &&
         bytes.find('\0') == std::string_view::npos;
}

bool is_language_runtime(std::string_view library) {
  constexpr std::array<std::string_view, 9> runtimes = {"libc.so",  "libm.so",       "libdl.so",
                                                        "librt.so", "libpthread.so", "libutil.so",
                                                        "ld-linux", "libstdc++.so",  "libgcc_s.so"};
  return std::ranges::any_of(runtimes,
                             [&](std::string_view name) { return library.starts_with(name); });
}

/// NumPy's import_array() is compiled into its users. From 2.0 on, it tries numpy._core first, and
/// so do Rust's bindings, which put the rest of the name together at run time.
bool imports_numpy_1(const Elf& elf) {
  const auto any_holds = [&](std::string_view text) {
    return std::ranges::any_of(elf.sections(), [&](const ElfSection& section) {
      return section.name.starts_with(".rodata") && holds(section.bytes, text);
    });
  };
  return any_holds("module compiled against ABI version") && !any_holds("numpy._core");
}

/// Calls `visit` with each string of the library that has `mark` in it.
template <typename Visit>
void for_each_string_with(const Elf& elf, std::string_view mark, Visit visit) {
  constexpr std::size_t longest = 128;
  for (const ElfSection& section : elf.sections()) {
    const std::string_view data = section.name.starts_with(".rodata") ? section.bytes : "";
    for (std::size_t at = 0; at < data.size(); at += mark.size()) {
      const void* found = memmem(data.data() + at, data.size() - at, mark.data(), mark.size());
      if (found == nullptr) {
        break;
      }
      at = static_cast<std::size_t>(static_cast<const char*>(found) - data.data());
      const std::size_t before = std::min(at, longest);
      const std::string_view around = data.substr(at - before, before + longest);
      const std::size_t start = around.rfind('\0', before) + 1;
      if (const std::size_t end = around.find('\0', before); end != std::string_view::npos) {
        visit(around.substr(start, end - start));
      }
    }
  }
}

void read_named_libraries(const Elf& elf, LibraryFacts& facts) {
  constexpr std::size_t most = 256;
  for_each_string_with(elf, ".so", [&](std::string_view text) {
    if (text.starts_with("lib") && is_library_name(text) && is_word(text, "._+-") &&
        facts.named_libraries.size() < most) {
      facts.named_libraries.emplace(text);
    }
  });
}

/// Compilers keep the sm_ names of GPUs that they have dropped, but not the compute_ ones.
void read_compiler_targets(const Elf& elf, LibraryFacts& facts) {
  constexpr std::string_view mark = "compute_";
  for_each_string_with(elf, mark, [&](std::string_view text) {
    const std::string number(text.substr(text.rfind(mark) + mark.size()));
    if (number.size() >= 2 && number.size() <= 3 && std::ranges::all_of(number, is_digit)) {
      facts.compiles_for.insert(static_cast<unsigned>(std::stoul(number)));
    }
  });
}

void read_symbols(const Elf& elf, LibraryFacts& facts) {
  bool calls_python = false;
  bool calls_dlopen = false;
  elf.for_each_dynamic_symbol([&](const ElfSymbol& symbol) {
    calls_dlopen |= symbol.name == "dlopen";
    if (symbol.defined) {
      facts.exports.push_back(symbol_hash(symbol.name));
    } else if (symbol.name.starts_with("Py") || symbol.name.starts_with("_Py")) {
      calls_python = true;
    } else if (!symbol.weak && !symbol.name.empty() && !is_language_runtime(symbol.library)) {
      facts.imports.emplace(symbol.name, symbol.library);
    }
  });
  std::ranges::sort(facts.exports);
  facts.needs_numpy_1 = calls_python && imports_numpy_1(elf);
  if (calls_dlopen) {
    read_named_libraries(elf, facts);
  }
}

void count(const std::vector<CodeContainer>& containers, CodeCounts& with_kernels,
           CodeCounts* without) {
  for (const CodeContainer& container : containers) {
    if (container.has_kernels) {
      ++with_kernels[format_images(container.images)];
    } else if (without != nullptr) {
      ++(*without)[format_images(container.images)];
    }
  }
}

/// Each section is searched, so a file that lists the same bytes many times could take hours.
void refuse_repeated_sections(const Elf& elf, std::size_t file_size) {
  constexpr std::size_t most_uses = 4;
  std::uint64_t total = 0;
  for (const ElfSection& section : elf.sections()) {
    total += section.bytes.size();
  }
  if (total > most_uses * file_size) {
    throw malformed("its sections overlap");
  }
}

void read_gpu_code(const Elf& elf, LibraryFacts& facts) {
  bool registers_hip_code = false;
  for (const ElfSection& section : elf.sections()) {
    registers_hip_code |= section.name == ".hipFatBinSegment";
    if (section.name == ".nv_fatbin") {
      count(read_fatbins(section.bytes), facts.linked_code, &facts.stubs);
    } else if (section.name == ".hip_fatbin") {
      count(read_offload_bundles(section.bytes), facts.linked_code, &facts.stubs);
    } else if (section.name == "__nv_relfatbin") {
      count(read_fatbins(section.bytes), facts.relocatable_code, nullptr);
    } else if (section.is_data && !section.name.starts_with(".eh_frame")) {
      count(search_fatbins(section.bytes), facts.embedded_code, nullptr);
    }
  }
  if (registers_hip_code && facts.linked_code.empty() && facts.stubs.empty()) {
    facts.unreadable = "its ROCm code is kept in separate files";
  }
}

}  // namespace

std::uint64_t symbol_hash(std::string_view name) {
  std::uint64_t hash = 0xcbf29ce484222325;  // FNV-1a
  for (const char c : name) {
    hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  }
  return hash;
}

bool has_symbol(const std::vector<std::uint64_t>& exports, std::string_view name) {
  return std::ranges::binary_search(exports, symbol_hash(name) >> spare_hash_bits, {},
                                    [](std::uint64_t hash) { return hash >> spare_hash_bits; });
}

std::optional<Version> newest_glibc_version(const LibraryFacts& runtime) {
  std::optional<Version> newest;
  for (const std::string& version : runtime.linkage.defined_versions) {
    // libstdc++ also defines a GLIBCXX_LDBL_3.4, and glibc a GLIBC_ABI_DT_RELR.
    if (const Strings parts = split(version, '_');
        version.starts_with("GLIBC") && parts.size() == 2) {
      newest = std::max(newest, Version::parse(parts[1]));
    }
  }
  return newest;
}

bool is_library_name(std::string_view path) {
  const std::size_t at = path.rfind(".so");
  if (at == std::string_view::npos) {
    return false;
  }
  const std::string_view version = path.substr(at + 3);
  // The last character may be a letter, as in libssl.so.1.1.1k.
  return version.empty() || (version.size() >= 2 && version[0] == '.' && is_digit(version[1]) &&
                             version.find_first_not_of(".0123456789") >= version.size() - 1);
}

std::string_view compiler_kind(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  if (name == "ptxas" || (name.starts_with("ptxas-") && !contains(name, "."))) {
    return "ptxas";
  }
  if (is_library_name(name) && name.starts_with("libnvrtc.so")) {
    return "NVRTC";
  }
  return is_library_name(name) && name.starts_with("libnvvm.so") ? "NVVM" : "";
}

bool is_audited_binary(std::string_view path) {
  return is_library_name(path) || !compiler_kind(path).empty();
}

LibraryFacts scan_library(std::string path, std::string_view bytes) {
  LibraryFacts facts = {.path = std::move(path)};
  if (bytes.starts_with("version https://git-lfs.")) {
    return {.path = facts.path, .unreadable = "it is a Git LFS pointer", .corrupt = true};
  }
  if (Elf::is_foreign(bytes) || is_short_text(bytes)) {
    return facts;
  }
  if (bytes.starts_with("MZ") || bytes.starts_with("\xcf\xfa\xed\xfe") ||
      bytes.starts_with("\xca\xfe\xba\xbe")) {
    facts.unreadable = "it is for Windows or macOS";
    return facts;
  }
  try {
    const Elf elf(bytes);
    facts.machine = elf.machine();
    if (elf.sections().empty()) {
      facts.unreadable = "its section headers were stripped";
      return facts;
    }
    refuse_repeated_sections(elf, bytes.size());
    facts.linkage = elf.linkage();
    if (!compiler_kind(facts.path).empty()) {
      read_compiler_targets(elf, facts);
    }
    if (compiler_kind(facts.path) == "ptxas") {
      return facts;
    }
    facts.needs_executable_stack = elf.needs_executable_stack();
    read_symbols(elf, facts);
    read_gpu_code(elf, facts);
  } catch (const Error& error) {
    return {.path = facts.path, .unreadable = error.what(), .corrupt = true};
  }
  return facts;
}

}  // namespace stackpin
