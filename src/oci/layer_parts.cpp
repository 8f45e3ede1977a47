#include "oci/layer_parts.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "archive/estargz.hpp"
#include "archive/gzip_members.hpp"
#include "binary/bytes.hpp"

namespace stackpin {
namespace {

std::string label_of_part(const std::string& inputs) {
  return sha256_hex(inputs).substr(0, 16) + ":";
}

/// The first and last entry of each run.
std::vector<std::pair<std::size_t, std::size_t>> runs_in(const std::string& word,
                                                         std::size_t count) {
  std::vector<std::pair<std::size_t, std::size_t>> runs;
  for (const std::string& run : split_words(word.substr(word.find(':') + 1), ",")) {
    const Strings ends = split(run, '-');
    runs.emplace_back(parse_unsigned(ends.front()).value_or(count),
                      parse_unsigned(ends.back()).value_or(count));
    if (runs.back().first > runs.back().second || runs.back().second >= count) {
      throw malformed("its record names entries that it does not have");
    }
  }
  return runs;
}

/// By where each starts in the tar. Members with tar headers and spliced ones take turns.
std::map<std::uint64_t, Deflated> spliced_in(std::string_view blob) {
  std::map<std::uint64_t, Deflated> files;
  std::uint64_t offset = 0;
  bool is_spliced = false;
  for (const GzipMember& member : gzip_members(blob)) {
    if (is_spliced) {
      files[offset] = {member.deflated, member.crc32, member.size};
    }
    offset += member.size;
    is_spliced = !is_spliced;
  }
  return files;
}

}  // namespace

std::string format_part(const std::string& inputs, const std::vector<std::size_t>& entries) {
  Strings runs;
  for (std::size_t first = 0, last = 0; first < entries.size(); first = ++last) {
    while (last + 1 < entries.size() && entries[last + 1] == entries[last] + 1) {
      ++last;
    }
    runs.push_back(fmt::format("{}-{}", entries[first], entries[last]));
  }
  return label_of_part(inputs) + join(runs, ",");
}

bool has_part(const Layer& layer, const std::string& inputs) {
  return layer.inputs == name_of_inputs(inputs) ||
         contains(" " + layer.parts, " " + label_of_part(inputs));
}

LayerParts::LayerParts(Layer layer, Compression compression, const Cache& cache)
    : m_layer(std::move(layer)), m_blob(File::open_to_read(cache.blob(m_layer.digest))) {
  stream_checked(m_layer, cache, [](std::string_view) {});
  // Another format's bytes follow from the plain tar alone.
  const std::map<std::uint64_t, Deflated> spliced =
      compression == Compression::splice && m_layer.media_type == media::gzip_layer &&
              m_layer.toc.empty()
          ? spliced_in(m_blob.bytes())
          : std::map<std::uint64_t, Deflated>();
  read_tar(cache.blob(m_layer.digest), [&](const TarEntry& header, const TarContent& content) {
    if (!m_layer.toc.empty() && is_of_estargz(header.path)) {
      return;
    }
    Entry& entry = m_entries.emplace_back(header);
    if (const auto found = spliced.find(header.offset);
        found != spliced.end() && found->second.size == header.size) {
      entry.deflated = found->second;
    } else {
      entry.content = read_whole(header, content);
    }
  });
  std::ranges::sort(m_entries, {},
                    [](const Entry& entry) -> const std::string& { return entry.header.path; });
  for (const std::string& word : split_words(m_layer.parts)) {
    runs_in(word, m_entries.size());
  }
}

void LayerParts::add_to(FileTree& tree, const std::string& inputs) const {
  std::string own = m_entries.empty() ? "" : fmt::format("0-{}", m_entries.size() - 1);
  for (const std::string& word : split_words(m_layer.parts)) {
    own = word.starts_with(label_of_part(inputs)) ? word : own;
  }
  for (const auto& [first, last] : runs_in(own, m_entries.size())) {
    for (std::size_t i = first; i <= last; ++i) {
      const auto& [header, content, deflated] = m_entries[i];
      const bool executable = (header.mode & 0111U) != 0;
      if (header.type == TarEntry::Type::folder) {
        tree.add_folder("/" + header.path);
      } else if (deflated) {
        tree.add_deflated("/" + header.path, *deflated, executable);
      } else {
        tree.add_file("/" + header.path, content, executable);
      }
    }
  }
}

}  // namespace stackpin
