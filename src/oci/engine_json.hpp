#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string_view>

namespace stackpin {

/// Parses a document of an engine or registry, in which a null member means an absent one. Throws
/// the parser's exceptions, and an Error for nesting that no such document has.
nlohmann::json parse_engine_json(std::string_view text);

/// How a manifest or an index names `content`.
nlohmann::json descriptor_of(std::string_view media_type, std::string_view content);

}  // namespace stackpin
