#include "archive/local_files.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <ctime>
#include <set>

#include "archive/generated.hpp"
#include "archive/ignore_rules.hpp"
#include "util/error.hpp"
#include "util/interrupt.hpp"

namespace stackpin {
namespace {

enum class Choice : std::uint8_t {
  keep,
  skip,
  look_inside,
  /// Skipped, along with a folder that holds nothing else.
  generated,
};

using Chooser = std::function<Choice(const fs::path& path, const std::string& name)>;

/// Tells whether it came upon something generated.
bool walk(const fs::path& folder, const std::string& prefix, const Chooser& choose,
          std::vector<LocalFile>& files) {
  std::error_code failure;
  std::vector<fs::path> paths(fs::directory_iterator(folder, failure), {});
  if (failure) {
    errno = failure.value();
    throw system_failure("read " + folder.string(), Exit::bad_input);
  }
  std::ranges::sort(paths);
  bool has_generated = false;
  for (const fs::path& path : paths) {
    throw_if_interrupted();
    const std::string name = prefix + path.filename().string();
    const Choice choice = choose(path, name);
    if (choice == Choice::skip || choice == Choice::generated) {
      has_generated |= choice == Choice::generated;
      continue;
    }
    const LocalFile file = LocalFile::at(path, name);
    const std::size_t before = files.size();
    files.push_back(file);
    const bool holds_generated =
        file.type == TarEntry::Type::folder && walk(path, name + "/", choose, files);
    has_generated |= holds_generated;
    if (files.size() == before + 1 && (choice == Choice::look_inside || holds_generated ||
                                       file.type == TarEntry::Type::special)) {
      files.pop_back();
    }
  }
  return has_generated;
}

/// Leaves out what no listing of the user's files has, and asks `choose` about the rest.
std::vector<LocalFile> list_chosen(const fs::path& start, const std::vector<fs::path>& left_out,
                                   const Chooser& choose) {
  std::set<fs::path> ours;
  for (const fs::path& path : left_out) {
    ours.insert(path / "");
  }
  const IgnoreRules defaults("**/.git\n**/__pycache__\n**/.stackpin-*");
  std::vector<LocalFile> files;
  walk(
      start, "",
      [&](const fs::path& path, const std::string& name) {
        if (ours.contains(path / "") || is_of_build_context(path)) {
          return Choice::generated;
        }
        return defaults.ignores(name) ? Choice::skip : choose(path, name);
      },
      files);
  return files;
}

IgnoreRules rules_in(const fs::path& folder) {
  const fs::path path = folder / ".dockerignore";
  const std::string text = fs::is_regular_file(path) ? read_user_text(path) : "";
  try {
    return IgnoreRules(text);
  } catch (const Error& error) {
    throw error.at(path);
  }
}

}  // namespace

LocalFile LocalFile::at(const fs::path& path, std::string name) {
  struct stat status = {};
  if (lstat(path.c_str(), &status) != 0) {
    throw system_failure("read " + path.string(), Exit::bad_input);
  }
  LocalFile file = {std::move(name), path, TarEntry::Type::special};
  if (S_ISREG(status.st_mode)) {
    file.type = TarEntry::Type::file;
    file.executable = (status.st_mode & S_IXUSR) != 0;
  } else if (S_ISDIR(status.st_mode)) {
    file.type = TarEntry::Type::folder;
  } else if (S_ISLNK(status.st_mode)) {
    file.type = TarEntry::Type::symlink;
    file.link = fs::read_symlink(path);
  }
  if (file.type != TarEntry::Type::file) {
    file.stamp = "to " + file.link;
  } else if (status.st_ctim.tv_sec + 2 < std::time(nullptr)) {
    file.stamp = fmt::format("{} {} {} {} {}.{}", status.st_dev, status.st_ino, status.st_size,
                             status.st_mtim.tv_sec, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
  }
  return file;
}

bool are_settled(const std::vector<LocalFile>& files) {
  return std::ranges::none_of(files, [](const LocalFile& file) { return file.stamp.empty(); });
}

std::vector<LocalFile> list_all_files(const fs::path& folder) {
  std::vector<LocalFile> files;
  walk(folder, "", [](const fs::path&, const std::string&) { return Choice::keep; }, files);
  return files;
}

std::vector<LocalFile> list_user_files(const fs::path& root, const std::string& folder,
                                       const std::vector<fs::path>& left_out) {
  const fs::path start = fs::weakly_canonical(root / folder);
  const IgnoreRules outer = rules_in(root);
  const IgnoreRules inner = rules_in(start);
  const std::string prefix = folder == "." ? "" : folder + "/";
  const auto verdict = [](const IgnoreRules& rules, const std::string& name) {
    if (!rules.ignores(name)) {
      return Choice::keep;
    }
    return rules.may_except_below(name) ? Choice::look_inside : Choice::skip;
  };
  std::vector<fs::path> ours;
  std::ranges::transform(left_out, std::back_inserter(ours), [](const fs::path& path) {
    return fs::weakly_canonical(fs::absolute(path));
  });
  return list_chosen(start, ours, [&](const fs::path& path, const std::string& name) {
    if (is_bundle(path)) {
      return Choice::generated;
    }
    const Choice first = verdict(outer, prefix + name);
    const Choice second = verdict(inner, name);
    return first == Choice::keep || second == Choice::skip ? second : first;
  });
}

std::vector<LocalFile> list_project_files(const fs::path& folder,
                                          const std::vector<fs::path>& left_out) {
  return list_chosen(folder, left_out, [](const fs::path& path, const std::string&) {
    std::error_code unreadable;
    return is_output_of_stackpin(path) || fs::exists(path / "pyvenv.cfg", unreadable)
               ? Choice::generated
               : Choice::keep;
  });
}

}  // namespace stackpin
