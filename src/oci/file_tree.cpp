#include "oci/file_tree.hpp"

#include <fmt/core.h>

#include "binary/bytes.hpp"
#include "binary/inflater.hpp"
#include "oci/folders.hpp"
#include "oci/layer_parts.hpp"

namespace stackpin {
namespace {

// Linux's NAME_MAX, and its PATH_MAX less room for the engine's own folders.
constexpr std::size_t longest_name = 255;
constexpr std::size_t longest_path = 3800;

}  // namespace

void FileTree::add(const std::string& path, Node node) {
  const std::size_t slash = path.rfind('/');
  const std::string name = path.substr(slash + 1);
  if (name.starts_with(".wh.")) {
    throw malformed(fmt::format("{} cannot be in an image, where that name deletes a file", path));
  }
  if (name.size() > longest_name || path.size() > longest_path) {
    throw malformed(fmt::format("the path {:.200}... is too long for Linux", path));
  }
  const auto existing = m_nodes.find(path);
  if (existing != m_nodes.end() && existing->second.type != node.type) {
    throw malformed(fmt::format("{} would be both a file and a folder", path));
  }
  if (existing == m_nodes.end() && slash > 0) {
    add_folder(path.substr(0, slash));
  }
  if (existing != m_nodes.end()) {
    Node& old = existing->second;
    const bool is_same = old.size_and_crc() == node.size_and_crc() &&
                         old.executable == node.executable &&
                         (node.size_and_crc().first == 0 || m_is_compressed_here);
    for (const std::size_t part : old.parts) {
      if (!is_same && part + 1 != m_parts.size()) {
        m_spoiled_parts.insert(part);
      }
    }
    node.parts = std::move(old.parts);
  }
  m_nodes[path] = std::move(node);
  note_part(path);
}

std::pair<std::uint64_t, std::uint32_t> FileTree::Node::size_and_crc() const {
  if (member != nullptr) {
    return {member->size, member->crc32};
  }
  return deflated ? std::pair(deflated->size, deflated->crc32)
                  : std::pair(std::uint64_t{content.size()}, update_crc32(0, content));
}

void FileTree::note_part(std::string path) {
  for (; !m_parts.empty() && !path.empty(); path.resize(path.rfind('/'))) {
    std::vector<std::size_t>& parts = m_nodes.at(path).parts;
    if (!parts.empty() && parts.back() + 1 == m_parts.size()) {
      return;
    }
    parts.push_back(m_parts.size() - 1);
  }
}

void FileTree::begin_part(const std::string& inputs, bool is_compressed_here) {
  m_is_compressed_here = is_compressed_here;
  m_parts.push_back(inputs);
}

std::string FileTree::parts() const {
  std::vector<std::vector<std::size_t>> entries(m_parts.size());
  std::size_t index = 0;
  for (const auto& [path, node] : m_nodes) {
    for (const std::size_t part : node.parts) {
      entries[part].push_back(index);
    }
    ++index;
  }
  Strings words;
  for (std::size_t i = 0; i < m_parts.size() && m_parts.size() > 1; ++i) {
    if (!m_spoiled_parts.contains(i)) {
      words.push_back(format_part(m_parts[i], entries[i]));
    }
  }
  return join(words, " ");
}

void FileTree::add_deflated(const std::string& path, const Deflated& file, bool executable) {
  add(path, {.executable = executable, .deflated = file});
}

void FileTree::add_folder(const std::string& path) {
  add(path, {.type = TarEntry::Type::folder});
}

void FileTree::add_file(const std::string& path, std::string content, bool executable) {
  add(path, {.executable = executable, .content = std::move(content)});
}

void FileTree::add_link(const std::string& path, std::string target) {
  add(path, {.type = TarEntry::Type::symlink, .content = std::move(target)});
}

void FileTree::add_local_file(const std::string& path, fs::path source, bool executable) {
  add(path, {.executable = executable, .source = std::move(source)});
}

void FileTree::add_opaque_folder(const std::string& path) {
  add_folder(path);
  m_nodes[path + "/.wh..wh..opq"] = {.executable = false};
}

void FileTree::add_whiteout(const fs::path& path) {
  if (path.parent_path() != "/") {
    add_folder(path.parent_path());
  }
  m_nodes[path.parent_path() / (".wh." + path.filename().string())] = {.executable = false};
}

void FileTree::set_owner(const std::string& path, const Owner& owner) {
  m_nodes.at(path).owner = owner;
}

void FileTree::restate_folders(const Folders& folders) {
  for (auto& [path, node] : m_nodes) {
    if (const auto known = folders.find(path);
        known != folders.end() && node.type == TarEntry::Type::folder) {
      node.mode = known->second.mode;
      node.owner = known->second.owner;
    }
  }
}

std::string FileTree::paths() const {
  std::string text;
  for (const auto& [path, node] : m_nodes) {
    text.append(path).append(node.type == TarEntry::Type::folder ? "/" : "") += '\0';
  }
  return text;
}

Layer FileTree::to_layer(std::string description, const Cache& cache) const {
  LayerWriter writer(cache, Compression::single_member);
  write(writer);
  return writer.finish(std::move(description));
}

void FileTree::add_member(const std::string& path, const ZipArchive& zip, const ZipMember& member,
                          bool executable) {
  add(path, {.executable = executable, .zip = &zip, .member = &member});
}

void FileTree::write(LayerWriter& writer, const std::function<void(std::uint64_t)>& on_progress,
                     const OnBadArchive& on_bad_archive) const {
  for (const auto& [path, node] : m_nodes) {
    TarEntry entry = {.path = path.substr(1),
                      .type = node.type,
                      .mode = node.executable ? 0755U : 0644U,
                      .owner = node.owner.user,
                      .group = node.owner.group};
    if (node.type == TarEntry::Type::symlink) {
      entry.mode = 0777;
      entry.link = node.content;
      writer.tar().begin(entry);
    } else if (node.type == TarEntry::Type::folder) {
      entry.mode = node.mode.value_or(usual_folder(path).mode);
      writer.tar().begin(entry);
    } else if (!node.source.empty()) {
      const File file = File::open_to_read(node.source);
      entry.size = file.size();
      writer.tar().begin(entry);
      file.stream(0, entry.size, [&](std::string_view piece) { writer.tar().write(piece); });
    } else if (node.deflated) {
      writer.add_deflated(entry, *node.deflated);
    } else if (node.zip == nullptr) {
      writer.tar().add(entry, node.content);
    } else {
      try {
        writer.add_member(entry, *node.zip, *node.member, on_progress);
      } catch (const Error& error) {
        on_bad_archive(*node.zip, error);
        throw;
      }
    }
  }
}

}  // namespace stackpin
