#include "util/json_reader.hpp"

#include "util/error.hpp"
#include "util/nesting.hpp"
#include "util/text.hpp"

#include <fmt/core.h>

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

void require_valid(bool holds, const std::string& otherwise) {
  if (!holds) {
    throw Error(Exit::bad_input, otherwise);
  }
}

std::string text_at(const OrderedJson& object, const char* key) {
  const OrderedJson& value = object.at(key);
  if (!value.is_string()) {
    throw Error(Exit::bad_input, fmt::format("'{}' is not text", key));
  }
  return value.get<std::string>();
}

const OrderedJson& array_at(const OrderedJson& object, const char* key) {
  require_valid(object.at(key).is_array(), fmt::format("'{}' is not a list", key));
  return object.at(key);
}

}  // namespace stackpin
