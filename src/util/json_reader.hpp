#pragma once

#include <exception>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

namespace stackpin {

using OrderedJson = nlohmann::ordered_json;

/// What an exception says, without the JSON library's code for it.
std::string cause_of(const std::exception& error);

/// Refuses a merge conflict, and nesting past the limit.
void check_json_text(std::string_view text);

/// Parses JSON from outside. Throws an Error, or the library's exception, with the cause alone:
/// the caller knows the file.
template <typename Json = nlohmann::ordered_json>
Json parse_json(std::string_view text) {
  check_json_text(text);
  return Json::parse(text);
}

[[noreturn]] void refuse_member(const char* key, const std::exception& cause);

/// A member's value. The library's own error for a wrong type does not say which member has it.
template <typename Value>
Value value_at(const nlohmann::ordered_json& object, const char* key) {
  const nlohmann::ordered_json& member = object.at(key);
  try {
    return member.get<Value>();
  } catch (const nlohmann::ordered_json::type_error& error) {
    refuse_member(key, error);
  }
}

template <typename Value>
Value value_or(const nlohmann::ordered_json& object, const char* key, const Value& if_absent) {
  return object.contains(key) ? value_at<Value>(object, key) : if_absent;
}

/// These throw an Error with the cause alone. The caller knows the file.
void require_valid(bool holds, const std::string& otherwise);
std::string text_at(const OrderedJson& object, const char* key);
const OrderedJson& array_at(const OrderedJson& object, const char* key);

inline OrderedJson text_or_null(const std::string& text) {
  return text.empty() ? OrderedJson() : OrderedJson(text);
}

}  // namespace stackpin
