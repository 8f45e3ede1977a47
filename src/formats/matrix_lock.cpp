#include "formats/matrix_lock.hpp"

#include <fmt/core.h>

#include <set>

#include "formats/lock_json.hpp"
#include "util/error.hpp"
#include "util/json_reader.hpp"
#include "util/limits.hpp"
#include "util/sha256.hpp"

// Each cell is an ordinary lock, checksum and all, with its bulky parts moved to "shared".

namespace stackpin {
namespace {

using Json = OrderedJson;

/// Calls `visit` on each part of a lock that cells are likely to have in common.
template <typename Visit>
void for_bulky_parts(Json& lock, Visit visit) {
  for (const char* key : {"base", "system", "debs"}) {
    if (lock.contains(key)) {
      visit(lock[key], key);
    }
  }
  for (const char* key : {"packages", "conda"}) {
    for (std::size_t i = 0; lock.contains(key) && i < lock[key].size(); ++i) {
      visit(lock[key].at(i), key);
    }
  }
}

Json with_shared_parts(Json lock, const nlohmann::json& shared) {
  std::set<std::string> keys;
  for_bulky_parts(lock, [&](Json& part, const char* /*kind*/) {
    const std::string key = part;
    // Repeats would let a small file fill the memory.
    require_valid(keys.insert(key).second, key + " is pinned twice");
    part = Json(shared.at(key));
  });
  return lock;
}

}  // namespace

CellLocks read_cell_locks(std::string_view text, const std::string& file_name) {
  // Sorted, since finding a key among thousands that are kept in order is slow.
  const auto file = within_lock(file_name, [&] { return parse_json<nlohmann::json>(text); });
  // lock_from_document() explains all that is not a matrix's lock of this schema.
  if (!file.contains("cells") || !file.contains("schema") || file["schema"] != lock_schema) {
    return {{"", lock_from_document(OrderedJson::parse(text), file_name)}};
  }
  CellLocks locks;
  for (const auto& cell : file["cells"].items()) {
    const Json lock = within_lock(file_name, [&] {
      // Renamed cells stay beside the new ones until all of those are locked.
      require_valid(file["cells"].size() <= 2 * limit::matrix_cells,
                    fmt::format("it has over {} cells", limit::matrix_cells));
      require_valid(is_word(cell.key(), "._-"), "the name of a cell is malformed");
      return with_shared_parts(cell.value(), file.at("shared"));
    });
    locks[cell.key()] = lock_from_document(lock, file_name);
  }
  return locks;
}

std::string format_cell_locks(const CellLocks& locks) {
  if (locks.contains("")) {
    return lock_to_document(locks.at("")).dump(2) + "\n";
  }
  std::map<std::string, Json> shared;
  std::map<std::string, Json> cells;
  for (const auto& [name, lock] : locks) {
    for_bulky_parts(cells[name] = lock_to_document(lock), [&](Json& part, const char* kind) {
      const std::string key =
          fmt::format("{} {:.12}", part.contains("sha256") ? text_at(part, "file") : kind,
                      sha256_hex(part.dump()));
      shared.try_emplace(key, part);
      part = key;
    });
  }
  return Json{{"schema", lock_schema}, {"cells", cells}, {"shared", shared}}.dump(2) + "\n";
}

}  // namespace stackpin
