#include "sandbox.hpp"

#include <fcntl.h>
#include <sys/resource.h>

#include <atomic>
#include <csignal>
#include <cstdlib>

#include "store/http.hpp"
#include "target.hpp"
#include "util/process.hpp"
#include "util/temporary.hpp"

namespace stackpin::fuzz {

// The linker's --wrap gives these their names.
// NOLINTBEGIN(misc-use-internal-linkage)
int real_open(const char* path, int flags, mode_t mode) __asm__("__real_open");
int confined_open(const char* path, int flags, mode_t mode) __asm__("__wrap_open");
ProcessResult answer_program(const Command& command) __asm__(
    "__wrap__ZN8stackpin3runERKNS_7CommandE");
HttpResponse answer_request(const HttpRequest& request, const NetworkSettings& settings) __asm__(
    "__wrap__ZN8stackpin13http_exchangeERKNS_11HttpRequestERKNS_15NetworkSettingsE");
void skip_pause(const TransferFailure& failure, unsigned tries) __asm__(
    "__wrap__ZN8stackpin14pause_to_retryERKNS_15TransferFailureEj");
// NOLINTEND(misc-use-internal-linkage)

namespace {

std::atomic<bool> is_confined = false;
std::function<ProcessResult(const Command&)> program_answer;
std::function<HttpResponse(const HttpRequest&)> request_answer;

fs::path move_into(const fs::path& folder) {
  clearenv();
  for (const char* name : {"HOME", "PATH", "TMPDIR"}) {
    setenv(name, folder.c_str(), 1);
  }
  setenv("PIP_CONFIG_FILE", (folder / "pip.conf").c_str(), 1);
  setenv("UV_CONFIG_FILE", (folder / "uv.toml").c_str(), 1);

  // An archive that unpacks to more than this meets a full disk.
  constexpr rlim_t largest_file = rlim_t{64} << 20U;
  const rlimit limit = {largest_file, largest_file};
  std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &limit);
  return folder;
}

}  // namespace

int confined_open(const char* path, int flags, mode_t mode) {
  if (is_confined &&
      !(fs::path(path).lexically_normal() / "").string().starts_with((sandbox() / "").string())) {
    require((static_cast<unsigned>(flags) & unsigned{O_ACCMODE}) == O_RDONLY);
    return real_open("/dev/null", flags, mode);
  }
  return real_open(path, flags, mode);
}

ProcessResult answer_program(const Command& command) {
  return program_answer ? program_answer(command) : ProcessResult{.status = 127};
}

HttpResponse answer_request(const HttpRequest& request, const NetworkSettings& /*settings*/) {
  return request_answer ? request_answer(request) : HttpResponse{.failure = {{"no answer"}}};
}

void skip_pause(const TransferFailure& /*failure*/, unsigned /*tries*/) {}

const fs::path& sandbox() {
  static const TemporaryFolder folder(fs::canonical(fs::temp_directory_path()));
  static const fs::path path = move_into(folder.path());
  return path;
}

fs::path put(const fs::path& name, std::string_view content) {
  fs::path path = sandbox() / name;
  make_folders(path.parent_path());
  const File file = File::open_to_append(path);
  file.truncate();
  file.write(content);
  return path;
}

fs::path put_program(const fs::path& name) {
  fs::path path = put(name, "");
  fs::permissions(path, fs::perms::owner_all);
  return path;
}

void answer_programs_with(std::function<ProcessResult(const Command&)> answer) {
  program_answer = std::move(answer);
}

void answer_requests_with(std::function<HttpResponse(const HttpRequest&)> answer) {
  request_answer = std::move(answer);
}

fs::path clear(const fs::path& name) {
  fs::remove_all(sandbox() / name);
  return sandbox() / name;
}

Confinement::Confinement() {
  sandbox();
  is_confined = true;
}

Confinement::~Confinement() {
  is_confined = false;
  program_answer = nullptr;
  request_answer = nullptr;
}

}  // namespace stackpin::fuzz
