#include "probe/system.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <utility>

namespace stackpin::probe {

std::optional<std::string> read_text(const std::string& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  if (descriptor < 0) {
    return std::nullopt;
  }
  std::string text;
  std::array<char, 16384> piece = {};
  while (true) {
    const ssize_t count = read(descriptor, piece.data(), piece.size());
    if (count > 0) {
      text.append(piece.data(), static_cast<std::size_t>(count));
    } else if (count == 0 || errno != EPIPE) {  // The kernel's log gives EPIPE when it wraps.
      break;
    }
  }
  close(descriptor);
  return text;
}

std::string first_line(const std::string& path) {
  return split(read_text(path).value_or(""), '\n').front();
}

std::optional<std::uint32_t> read_register(const std::string& path, std::size_t offset) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) {
    return std::nullopt;
  }
  std::uint32_t value = 0;
  const ssize_t count = pread(descriptor, &value, sizeof value, static_cast<off_t>(offset));
  close(descriptor);
  return count == sizeof value ? std::optional(value) : std::nullopt;
}

Strings list_folder(const std::string& path) {
  Strings names;
  if (DIR* folder = opendir(path.c_str())) {
    while (const dirent* entry = readdir(folder)) {
      if (entry->d_name[0] != '.') {
        names.emplace_back(entry->d_name);
      }
    }
    closedir(folder);
  }
  std::ranges::sort(names);
  return names;
}

bool exists(const std::string& path) {
  return access(path.c_str(), F_OK) == 0;
}

std::string real_path(const std::string& path) {
  std::array<char, PATH_MAX> resolved = {};
  return realpath(path.c_str(), resolved.data()) == nullptr ? path : resolved.data();
}

std::optional<std::string> variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? std::nullopt : std::optional<std::string>(value);
}

double now() {
  timespec time = {};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return static_cast<double>(time.tv_sec) + (static_cast<double>(time.tv_nsec) / 1e9);
}

bool end_with_parent(std::uint64_t parent) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  return std::cmp_equal(getppid(), parent);
}

void prefer_processors(const std::string& list) {
  cpu_set_t allowed = {};
  cpu_set_t chosen = {};
  sched_getaffinity(0, sizeof allowed, &allowed);
  for (const std::string& range : split(list, ',')) {
    const std::uint64_t first = leading_number(range).value_or(CPU_SETSIZE);
    const std::uint64_t last = leading_number(after(range, "-")).value_or(first);
    for (std::uint64_t i = first; i <= last && i < CPU_SETSIZE; ++i) {
      if (CPU_ISSET(i, &allowed)) {
        CPU_SET(i, &chosen);
      }
    }
  }
  // An empty set is refused, which leaves things as they were.
  sched_setaffinity(0, sizeof chosen, &chosen);
}

}  // namespace stackpin::probe
