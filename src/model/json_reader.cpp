#include "model/json_reader.hpp"

#include "model/nesting.hpp"
#include "util/error.hpp"
#include "util/text.hpp"

namespace stackpin {

std::string cause_of(const std::exception& error) {
  const std::string_view cause = error.what();
  return std::string(cause.starts_with("[json.exception") ? trim(cause.substr(cause.find(']') + 1))
                                                          : cause);
}

void refuse_member(const char* key, const std::exception& cause) {
  throw Error(Exit::bad_input, "in '" + std::string(key) + "', " + cause_of(cause));
}

void check_json_text(std::string_view text) {
  if (contains(text, "\n<<<<<<< ")) {
    throw Error(Exit::bad_input, "it holds a merge conflict");
  }
  require_shallow_json(text);
}

}  // namespace stackpin
