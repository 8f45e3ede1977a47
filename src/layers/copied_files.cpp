#include "layers/copied_files.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "archive/generated.hpp"
#include "archive/local_files.hpp"
#include "util/sha256.hpp"

namespace stackpin {
namespace {

std::string listing_key(const std::string& digest) {
  return "copied files 1\n" + digest;
}

/// As with `stackpin test >out` or `stackpin test | tee test.log`.
bool is_output_of_a_run(const fs::path& path) {
  std::error_code closed;
  return path.extension() == ".log" || fs::equivalent(path, "/dev/stdout", closed) ||
         fs::equivalent(path, "/dev/stderr", closed);
}

/// Each is named by its path from the stack file. Folders are left out, since results make some.
std::vector<LocalFile> files_that_count(const Copy& copy, const fs::path& root,
                                        const std::vector<fs::path>& left_out) {
  if (fs::is_regular_file(root / copy.from)) {
    return {LocalFile::at(fs::canonical(root / copy.from), copy.from)};
  }
  std::vector<LocalFile> files;
  std::string layout = "/";
  for (LocalFile& file : fs::is_directory(root / copy.from)
                             ? list_user_files(root, copy.from, left_out)
                             : std::vector<LocalFile>()) {
    if (file.name.starts_with(layout) || is_result_of_stackpin(file.path)) {
      layout = file.name.starts_with(layout) ? layout : file.name + "/";
    } else if (file.type != TarEntry::Type::folder && !is_output_of_a_run(file.path)) {
      file.name = (fs::path(copy.from) / file.name).lexically_normal();
      files.push_back(std::move(file));
    }
  }
  return files;
}

/// A line for each file: the hash of what it is, a space, and its name.
std::string listing_of(const std::vector<LocalFile>& files, const Cache& cache) {
  std::string stamps = "listing of copies 1";
  for (const LocalFile& file : files) {
    stamps += fmt::format("\n{} {}", file.name, file.stamp);
  }
  const bool is_settled = are_settled(files);
  if (auto known = is_settled ? cache.read_record(stamps) : std::nullopt) {
    return *known;
  }
  std::string listing;
  for (const LocalFile& file : files) {
    const std::string content =
        file.type == TarEntry::Type::symlink
            ? "link:" + sha256_hex(file.link)
            : (file.executable ? "program:" : "") + sha256_of_file(file.path);
    listing += fmt::format("{} {}\n", content, replace_all(file.name, "\n", "\\n"));
  }
  if (is_settled) {
    cache.write_record(stamps, listing);
  }
  return listing;
}

}  // namespace

std::string digest_of_copies(const Stack& stack, std::vector<fs::path> left_out,
                             const Cache& cache) {
  left_out.push_back(cache.root().parent_path());
  std::string listing;
  for (const Copy& copy : stack.copies) {
    listing +=
        listing_of(files_that_count(copy, fs::absolute(stack.folder / "."), left_out), cache);
  }
  std::string digest = digest_of(listing);
  cache.write_record(listing_key(digest), listing);
  return digest;
}

Stack with_copies_label(Stack stack, const std::vector<fs::path>& left_out, const Cache& cache) {
  if (!stack.copies.empty()) {
    stack.image.labels[copies_label] = digest_of_copies(stack, left_out, cache);
  }
  return stack;
}

Strings changed_copies(const std::string& before, const std::string& now, const Cache& cache) {
  const auto lines_of = [](const std::string& listing) {
    const Strings all = split_words(listing, "\n");
    return std::set<std::string>(all.begin(), all.end());
  };
  const auto old_listing = cache.read_record(listing_key(before));
  const auto new_listing = cache.read_record(listing_key(now));
  if (!old_listing || !new_listing) {
    return {};
  }
  Strings lines;
  std::ranges::set_symmetric_difference(lines_of(*old_listing), lines_of(*new_listing),
                                        std::back_inserter(lines));
  std::set<std::string> names;
  for (const std::string& line : lines) {
    names.insert(line.substr(line.find(' ') + 1));
  }
  return {names.begin(), names.end()};
}

}  // namespace stackpin
