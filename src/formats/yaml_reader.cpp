#include "formats/yaml_reader.hpp"

#include <fmt/core.h>
#include <yaml.h>

#include <algorithm>
#include <set>
#include <utility>

#include "util/error.hpp"
#include "util/nesting.hpp"

namespace stackpin {
namespace {

class YamlReader {
 public:
  YamlReader(std::string_view text, const std::string& file_name) : m_file_name(file_name) {
    yaml_parser_initialize(&m_parser);
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-reinterpret-cast): the library's type for bytes.
    yaml_parser_set_input_string(&m_parser, reinterpret_cast<const unsigned char*>(text.data()),
                                 text.size());
  }
  YamlReader(const YamlReader&) = delete;
  YamlReader& operator=(const YamlReader&) = delete;
  ~YamlReader() {
    yaml_event_delete(&m_event);
    yaml_parser_delete(&m_parser);
  }

  YamlNode read() {
    YamlNode root;
    bool has_root = false;
    while (advance() != YAML_STREAM_END_EVENT) {
      if (m_event.type == YAML_DOCUMENT_START_EVENT) {
        advance();
        YamlNode document = read_node(0);
        if (document.kind == YamlNode::Kind::absent) {
          continue;
        }
        if (std::exchange(has_root, true)) {
          fail(document.line, "a second document starts here", "keep one in each file");
        }
        root = std::move(document);
      }
    }
    return root;
  }

 private:
  [[noreturn]] void fail(std::size_t line, const std::string& cause, const char* hint) const {
    throw Error(Exit::bad_input, fmt::format("{}:{}: {}", m_file_name, line, cause), hint);
  }

  yaml_event_type_t advance() {
    yaml_event_delete(&m_event);
    if (yaml_parser_parse(&m_parser, &m_event) == 0) {
      fail(m_parser.problem_mark.line + 1,
           m_parser.problem != nullptr ? m_parser.problem : "it is not YAML",
           "this file is YAML: indent with spaces, and start each item of a list with a dash and a "
           "space");
    }
    return m_event.type;
  }

  YamlNode read_node(std::size_t depth) {
    YamlNode node = {.line = m_event.start_mark.line + 1};
    try {
      require_shallow(depth, "its lists and tables");
    } catch (const Error& error) {
      throw error.at(m_file_name);
    }
    if (m_event.type == YAML_SCALAR_EVENT) {
      // NOLINTNEXTLINE(cppcoreguidelines-pro-type-union-access)
      const auto& scalar = m_event.data.scalar;
      node.text.assign(scalar.value, scalar.value + scalar.length);
      const bool is_null = scalar.style == YAML_PLAIN_SCALAR_STYLE &&
                           (node.text.empty() || node.text == "null" || node.text == "~");
      node.kind = is_null ? YamlNode::Kind::absent : YamlNode::Kind::text;
      node.text.resize(is_null ? 0 : node.text.size());
    } else if (m_event.type == YAML_SEQUENCE_START_EVENT) {
      node.kind = YamlNode::Kind::list;
      while (advance() != YAML_SEQUENCE_END_EVENT) {
        node.items.push_back(read_node(depth + 1));
      }
    } else if (m_event.type == YAML_MAPPING_START_EVENT) {
      read_table(node, depth);
    } else {
      // A few lines of them can stand for gigabytes.
      fail(node.line, "an alias is not read", "write out what it stands for");
    }
    return node;
  }

  void read_table(YamlNode& node, std::size_t depth) {
    node.kind = YamlNode::Kind::table;
    std::set<std::string> keys;
    while (advance() != YAML_MAPPING_END_EVENT) {
      const YamlNode key = read_node(depth + 1);
      if (!keys.insert(key.text).second) {
        fail(key.line, fmt::format("'{}' is given twice", key.text), "join the two");
      }
      advance();
      node.items.emplace_back(read_node(depth + 1)).key = key.text;
    }
  }

  const std::string& m_file_name;
  yaml_parser_t m_parser = {};
  yaml_event_t m_event = {};
};

}  // namespace

const YamlNode& YamlNode::operator[](std::string_view name) const {
  static const YamlNode absent;
  const auto found = std::ranges::find(items, name, &YamlNode::key);
  return found != items.end() ? *found : absent;
}

YamlNode parse_yaml(std::string_view text, const std::string& file_name) {
  return YamlReader(text, file_name).read();
}

}  // namespace stackpin
