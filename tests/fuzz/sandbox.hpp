#pragma once

// An input can name any file or program. Here our code opens files in one temporary folder alone,
// starts no program, asks no registry, and sees none of the user's variables.

#include <filesystem>
#include <functional>
#include <string_view>

namespace stackpin {
struct Command;
struct HttpRequest;
struct HttpResponse;
struct ProcessResult;
}  // namespace stackpin

namespace stackpin::fuzz {

/// Also the home folder, and all of PATH.
const std::filesystem::path& sandbox();

/// Writes a file of the sandbox, and gives its path.
std::filesystem::path put(const std::filesystem::path& name, std::string_view content);

/// The same for an empty program, which is there only to be found.
std::filesystem::path put_program(const std::filesystem::path& name);

/// What run() gives in place of starting a program, until the confinement ends.
void answer_programs_with(std::function<ProcessResult(const Command&)> answer);

/// The same for http_exchange(). There is no pause before another try.
void answer_requests_with(std::function<HttpResponse(const HttpRequest&)> answer);

/// Removes a folder of the sandbox, and gives its path.
std::filesystem::path clear(const std::filesystem::path& name);

/// While this lives, a file outside the sandbox is empty, and writing one ends the process.
class Confinement {
 public:
  Confinement();
  Confinement(const Confinement&) = delete;
  Confinement& operator=(const Confinement&) = delete;
  ~Confinement();
};

}  // namespace stackpin::fuzz
