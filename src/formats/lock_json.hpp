#pragma once

#include "formats/json.hpp"
#include "model/lock_file.hpp"
#include "util/error.hpp"
#include "util/json_reader.hpp"

// What the locks of a stack and of a matrix share.

namespace stackpin {

inline constexpr int lock_schema = 1;

/// Checks it as parse_lock_file() does.
LockFile lock_from_document(const OrderedJson& json, const std::string& file_name);

/// Of the file's own content, whatever its layout, so it holds for fields that we do not know.
std::string checksum_of(const OrderedJson& file);

/// With its checksum.
OrderedJson lock_to_document(const LockFile& file);

Error invalid_lock(const std::string& file_name, const std::exception& cause);

/// Gives what `work` gives, and turns what it throws into an error about the lock.
template <typename Work>
auto within_lock(const std::string& file_name, Work work) {
  try {
    return work();
  } catch (const OrderedJson::exception& error) {
    throw invalid_lock(file_name, error);
  } catch (const Error& error) {
    throw invalid_lock(file_name, error);
  }
}

}  // namespace stackpin
