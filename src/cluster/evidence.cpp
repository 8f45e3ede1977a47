#include <set>

#include "cluster/judge.hpp"
#include "util/error.hpp"

namespace stackpin::cluster {
namespace {

/// A launcher may give errors a file of their own, or each rank a folder although one rank prints.
bool may_be_silent(const fs::path& file) {
  const std::string extension = file.extension();
  return file.filename() == "stderr" || extension == ".err" || extension == ".stderr" ||
         (extension.starts_with(".e") && parse_unsigned(extension.substr(2))) ||
         (file.filename() == "stdout" &&
          file.parent_path().filename().string().starts_with("rank."));
}

/// A subfolder may also hold the job's scripts and notes.
bool is_named_as_log(const fs::path& file) {
  const std::string extension = file.extension();
  return extension.empty() || extension == ".log" || extension == ".out" || extension == ".json";
}

void read_folder(const fs::path& top, std::vector<Evidence>& evidence) {
  // Links may lead to one file twice, or in a circle.
  std::set<fs::path> seen;
  const std::size_t before = evidence.size();
  std::vector<fs::path> waiting = {top};
  while (!waiting.empty()) {
    const fs::path path = std::move(waiting.back());
    waiting.pop_back();
    if (!fs::exists(path)) {
      throw Error(Exit::bad_input, path.string() + " is a link to nothing",
                  "mend it, or remove it");
    }
    if (!seen.insert(fs::canonical(path)).second) {
      continue;
    }
    if (fs::is_regular_file(path)) {
      const bool is_meant = fs::equivalent(path.parent_path(), top) || is_named_as_log(path);
      evidence.push_back(
          {path, read_user_bytes(path, Author::program), is_meant && !may_be_silent(path)});
    } else if (fs::is_directory(path)) {
      std::set<fs::path> entries(fs::directory_iterator(path), {});
      std::erase_if(entries, [](const fs::path& entry) {
        return entry.filename().string().starts_with('.');
      });
      waiting.insert(waiting.end(), entries.rbegin(), entries.rend());
    }
  }
  if (evidence.size() == before) {
    evidence.push_back({top, ""});
  }
}

}  // namespace

std::vector<Evidence> read_evidence(const Strings& paths) {
  std::vector<Evidence> evidence;
  for (const std::string& path : paths) {
    if (path == "-") {
      evidence.push_back({"standard input", read_user_bytes("/dev/stdin", Author::program)});
    } else if (fs::is_directory(path)) {
      read_folder(path, evidence);
    } else if (fs::exists(path)) {
      evidence.push_back({path, read_user_bytes(path, Author::program), !may_be_silent(path)});
    } else {
      throw Error(Exit::bad_input, path + " does not exist",
                  "give logs or host reports, a folder of them, or - for standard input");
    }
  }
  return evidence;
}

}  // namespace stackpin::cluster
