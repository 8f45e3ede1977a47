#include "hardware/drivers.hpp"

#include <fmt/core.h>
#include <toml++/toml.h>

#include "hardware/target.hpp"
#include "util/embedded.hpp"
#include "util/error.hpp"
#include "util/text.hpp"

namespace stackpin {
namespace {

const toml::table& table() {
  static const toml::table data = toml::parse(embedded_file("src/hardware/data/cuda.toml"));
  return data;
}

unsigned first_branch_with(const char* column, const Version& wanted) {
  const auto drivers = table()["drivers"];
  unsigned branch = 0;
  for (std::size_t i = 0; drivers[i]; ++i) {
    branch = drivers[i]["branch"].value_or(0U);
    if (Version::parse(drivers[i][column].value_or("")) >= wanted) {
      return branch;
    }
  }
  return branch + 1;
}

/// The word that stands for the driver in a line from nvidia-smi, whose other numbers are the
/// tool's own and CUDA's. Any other text stays whole.
std::string after_label(const std::string& text) {
  Strings words = split_words(text, " \t:|");
  std::erase(words, "version");
  for (std::size_t i = 0; i + 1 < words.size(); ++i) {
    if ((words[i] == "driver" || words[i] == "kmd") &&
        (i + 2 == words.size() || words[i + 2] == "cuda")) {
      return words[i + 1];
    }
  }
  return text;
}

void refuse_cuda_version(std::string_view text, const std::string& numbers) {
  Version cuda = Version::parse(numbers.substr(numbers.find_last_of(" :") + 1)).value_or(Version());
  // CUDA's API, and so torch, gives 12.8 as 12080.
  if (const std::uint64_t packed = cuda.part(0);
      cuda.size() == 1 && packed >= 9000 && packed < 20000 && packed % 10 == 0) {
    cuda = {packed / 1000, packed % 1000 / 10};
  }
  const bool is_cuda = cuda.size() > 0 && cuda.part(0) < 20;
  if (!is_cuda && !numbers.starts_with("cu")) {
    return;
  }
  const unsigned branch = first_branch_with("cuda", cuda.minor_series());
  const bool is_in_table = cuda.part(0) >= 10 && branch < driver_for_cuda(20);
  throw Error(Exit::bad_input, fmt::format("'{}' is a CUDA version, not a driver's", text),
              "give the number that nvidia-smi calls Driver Version or KMD Version" +
                  (is_in_table ? fmt::format("; CUDA {} came with driver {}", cuda.str(), branch)
                               : ", such as \"550\""));
}

}  // namespace

std::string parse_driver(std::string_view text) {
  std::string numbers = after_label(lowercase(trim(text)));
  for (const std::string_view prefix : {">=", "r", "v"}) {
    numbers = std::string(trim(numbers.substr(numbers.starts_with(prefix) ? prefix.size() : 0)));
  }
  while (numbers.ends_with(".x") || numbers.ends_with(".xx") || numbers.ends_with(".*")) {
    numbers.erase(numbers.rfind('.'));
  }
  refuse_cuda_version(text, numbers);
  const auto version = Version::parse(numbers);
  if (!version || version->size() > 3 || version->part(0) < 300 || version->part(0) > 999) {
    throw Error(Exit::bad_input, fmt::format("'{}' is not an NVIDIA driver version", text),
                R"(give the oldest one that the stack must run on, such as "550" or "535.104.05")");
  }
  return numbers;
}

unsigned driver_branch(const std::string& driver) {
  const auto number =
      static_cast<unsigned>(Version::parse_prefix(driver).value_or(Version()).part(0));
  // Windows, and so WSL, numbers a branch's releases upward from it: 577.00 is of 575.
  const auto drivers = table()["drivers"];
  for (std::size_t i = 0; drivers[i + 1]; ++i) {
    const unsigned branch = drivers[i]["branch"].value_or(0U);
    if (number >= branch && number < branch + 5) {
      return branch;
    }
  }
  return number;
}

unsigned driver_for_cuda(unsigned major) {
  return first_branch_with("cuda", {major, 0});
}

unsigned driver_for_ptx(unsigned isa) {
  return first_branch_with("ptx", {isa / 10, isa % 10});
}

unsigned driver_for_zstd() {
  return table()["zstd_driver"].value_or(0U);
}

DriverRange drivers_for_gpu(const Version& capability) {
  const auto range = table()["capabilities"][capability.str()];
  return {range["first"].value_or(0U), range["last"].value<unsigned>()};
}

Version newest_cuda_for(const std::optional<std::string>& driver) {
  constexpr unsigned any = 99;
  unsigned major = driver ? 10 : any;
  while (major < any && driver_for_cuda(major + 1) <= driver_branch(driver.value_or(""))) {
    ++major;
  }
  return {major, any};
}

}  // namespace stackpin
