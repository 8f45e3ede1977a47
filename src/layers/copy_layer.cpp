#include "layers/copy_layer.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "archive/local_files.hpp"
#include "oci/file_tree.hpp"
#include "oci/folders.hpp"

namespace stackpin {
namespace {

std::string parent_of(const std::string& path) {
  return path.substr(0, path.rfind('/'));
}

/// Where a file or link lands. A link of that name is replaced, and not followed.
std::string place_of(const std::string& path, const Folders& folders) {
  return follow_links(folders, parent_of(path)) + path.substr(path.rfind('/'));
}

/// Each is named by its path in the image.
std::vector<LocalFile> list_copy(const Copy& copy, const fs::path& root, const Folders& folders,
                                 const std::vector<fs::path>& left_out) {
  const fs::path source = root / copy.from;
  if (!fs::is_directory(source) && !fs::is_regular_file(source)) {
    throw Error(Exit::bad_input,
                fmt::format("cannot copy {}: it is neither a file nor a folder", source.string()),
                "`from` is one path, with no wildcard, from the stack file's folder");
  }
  const std::string to = follow_links(folders, copy.to);
  if (!fs::is_directory(source)) {
    const bool is_into = copy.to.ends_with('/') || folders.contains(to);
    return {
        LocalFile::at(fs::canonical(source), is_into ? to + "/" + source.filename().string() : to)};
  }
  std::vector<LocalFile> files = list_user_files(root, copy.from, left_out);
  if (files.empty()) {
    throw Error(Exit::bad_input, fmt::format("{} holds nothing to copy", source.string()),
                "check `from`, and what .dockerignore leaves out");
  }
  for (LocalFile& file : files) {
    const std::string path = to + "/" + file.name;
    file.name =
        file.type == TarEntry::Type::folder ? follow_links(folders, path) : place_of(path, folders);
  }
  return files;
}

void check_place(const LocalFile& file, const Folders& folders) {
  static_cast<void>(parse_copy_destination(file.name));
  const auto known = folders.find(file.name);
  if (file.type != TarEntry::Type::folder && known != folders.end() && known->second.link.empty()) {
    throw Error(
        Exit::bad_input,
        fmt::format("cannot copy {}: {} is a folder in the image", file.path.string(), file.name),
        "copy it elsewhere, or leave it out with .dockerignore");
  }
}

/// Adds a folder and those above it. As in Docker, one that is there stays as it is, and a new one
/// is the copy's owner's.
void add_folder(const std::string& path, const Owner& owner, const Folders& base,
                Folders& folders) {
  if (path.empty() || folders.contains(path)) {
    return;
  }
  add_folder(parent_of(path), owner, base, folders);
  std::string recorded = path;
  while (depth_of(recorded) > folder_depth) {
    recorded = parent_of(recorded);
  }
  // The base may have it, too deep to be recorded. It is then most likely its parent's owner's.
  const bool may_be_the_bases = base.contains(recorded) && owner == Owner();
  folders[path] = {usual_folder(path).mode,
                   may_be_the_bases ? folders[parent_of(path)].owner : owner};
}

/// Leaves `folders` as the next layer finds them.
void note_folders(const std::vector<LocalFile>& files, const Owner& owner, const Folders& base,
                  Folders& folders) {
  for (const LocalFile& file : files) {
    check_place(file, folders);
    const bool is_folder = file.type == TarEntry::Type::folder;
    add_folder(is_folder ? file.name : parent_of(file.name), owner, base, folders);
    if (!is_folder) {
      folders.erase(file.name);
    }
  }
  for (const LocalFile& file : files) {
    if (file.type == TarEntry::Type::symlink) {
      const std::string target =
          follow_links(folders, (fs::path(file.name).parent_path() / file.link).lexically_normal());
      if (folders.contains(target)) {
        folders[file.name].link = target;
      }
    }
  }
}

Layer build_layer(const Copy& copy, const std::vector<LocalFile>& files, const Folders& folders,
                  const Cache& cache) {
  const std::string description = fmt::format("{} at {}", copy.from, copy.to);
  // Raise the number whenever the same files would give other bytes.
  std::string inputs = fmt::format("copy layer 2\n{} {}", description, copy.owner.str());
  for (const LocalFile& file : files) {
    inputs += fmt::format("\n{} {}", file.name, file.stamp);
  }
  for (const auto& [path, folder] : folders) {
    inputs += fmt::format("\n{} {} {}", path, folder.mode, folder.owner.str());
  }
  const bool is_settled = are_settled(files);
  if (auto layer = is_settled ? recall_layer(cache, inputs) : std::nullopt) {
    return *layer;
  }
  FileTree tree;
  for (const LocalFile& file : files) {
    if (file.type == TarEntry::Type::folder) {
      tree.add_folder(file.name);
    } else if (file.type == TarEntry::Type::symlink) {
      tree.add_link(file.name, file.link);
    } else {
      tree.add_local_file(file.name, file.path, file.executable);
    }
    tree.set_owner(file.name, copy.owner);
  }
  tree.restate_folders(folders);
  Layer layer = tree.to_layer(description, cache);
  if (is_settled) {
    remember_layer(cache, inputs, layer);
  }
  return layer;
}

}  // namespace

std::vector<Layer> build_copy_layers(const Stack& stack, Folders folders,
                                     std::vector<fs::path> left_out, const Cache& cache) {
  left_out.push_back(cache.root().parent_path());
  // The environment's layers have made it a folder, whatever the base has.
  folders["/opt"].link.clear();
  const Folders base = folders;
  std::vector<Layer> layers;
  for (const Copy& copy : stack.copies) {
    const std::vector<LocalFile> files =
        list_copy(copy, fs::absolute(stack.folder / "."), folders, left_out);
    note_folders(files, copy.owner, base, folders);
    layers.push_back(build_layer(copy, files, folders, cache));
  }
  return layers;
}

}  // namespace stackpin
