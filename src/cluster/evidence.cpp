#include <set>

#include "cluster/judge.hpp"
#include "util/error.hpp"

namespace stackpin::cluster {
namespace {

/// An empty folder counts as an empty log, since a node may have been meant to fill it.
void read_folder(const fs::path& top, std::vector<Evidence>& evidence) {
  // Links may lead to one file twice, or in a circle.
  std::set<fs::path> seen;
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
      evidence.push_back({path, read_user_bytes(path, Author::program)});
    } else if (fs::is_directory(path)) {
      std::set<fs::path> entries(fs::directory_iterator(path), {});
      std::erase_if(entries, [](const fs::path& entry) {
        return entry.filename().string().starts_with('.');
      });
      waiting.insert(waiting.end(), entries.rbegin(), entries.rend());
      if (entries.empty()) {
        evidence.push_back({path, ""});
      }
    }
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
      evidence.push_back({path, read_user_bytes(path, Author::program)});
    } else {
      throw Error(Exit::bad_input, path + " does not exist",
                  "give logs or host reports, a folder of them, or - for standard input");
    }
  }
  return evidence;
}

}  // namespace stackpin::cluster
