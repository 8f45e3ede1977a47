#include "model/frameworks.hpp"

#include "util/embedded.hpp"
#include "util/toml_reader.hpp"

namespace stackpin {
namespace {

constexpr const char* frameworks_file = "src/model/data/frameworks.toml";

const KnownKeys& framework_keys() {
  static const KnownKeys keys = {
      {"",
       {"builds_for", "vendor_libraries", "from_own_index", "copied_to_own_index", "framework"}},
      {"builds_for", {"nvidia", "amd", "tpu"}},
      {"framework",
       {"name",          "packages",   "base_packages",    "native_packages",   "gpu_code_in",
        "cpu_only_hint", "builds_for", "accelerator_from", "plugins",           "cpu_builds",
        "libraries",     "symbols",    "essential_files",  "optional_files",    "opens",
        "abi_packages",  "covers",     "environment",      "check_environment", "checks",
        "usual_on_cpu",  "also_checks"}},
      {"opens", {"path", "libraries"}},
      {"environment", {"cpu", "nvidia", "amd", "tpu"}},
      {"checks",
       {"name", "function", "packages", "needs", "environment", "computes", "needs_gpu"}}};
  return keys;
}

class FrameworkReader {
 public:
  explicit FrameworkReader(std::string_view text)
      : m_toml(text, frameworks_file, framework_keys()) {}

  [[nodiscard]] FrameworkTable read() const {
    FrameworkTable table;
    m_toml.check_keys(m_toml.root(), "");
    add_builds(m_toml.root(), table);
    table.vendor_libraries = list_at(m_toml.root(), "vendor_libraries");
    table.from_own_index = list_at(m_toml.root(), "from_own_index");
    table.copied_to_own_index = list_at(m_toml.root(), "copied_to_own_index");
    for (const toml::table* entry : tables_at(m_toml.root(), "framework")) {
      table.frameworks.push_back(read_framework(*entry));
      add_builds(*entry, table);
    }
    return table;
  }

 private:
  [[nodiscard]] const toml::node& required(const toml::table& table, const std::string& key) const {
    const toml::node* node = table.get(key);
    if (node == nullptr) {
      m_toml.fail(table, "'" + key + "' is missing", "the top of the file explains each field");
    }
    return *node;
  }

  [[nodiscard]] const toml::table& as_table(const toml::node& node) const {
    const toml::table* table = node.as_table();
    if (table == nullptr) {
      m_toml.fail(node, "expected a table here", "the top of the file explains each field");
    }
    return *table;
  }

  /// This and the four that follow give an empty value for a key that is absent.
  [[nodiscard]] const toml::table& table_at(const toml::table& table, std::string_view key) const {
    static const toml::table absent;
    const toml::node* node = table.get(key);
    return node != nullptr ? as_table(*node) : absent;
  }

  [[nodiscard]] std::vector<const toml::table*> tables_at(const toml::table& table,
                                                          const std::string& key) const {
    std::vector<const toml::table*> tables;
    if (const toml::node* node = table.get(key)) {
      for (const toml::node& item : m_toml.array(*node)) {
        tables.push_back(&as_table(item));
        m_toml.check_keys(*tables.back(), key);
      }
    }
    return tables;
  }

  [[nodiscard]] Strings list_at(const toml::table& table, std::string_view key) const {
    const toml::node* node = table.get(key);
    return node != nullptr ? m_toml.words(*node) : Strings();
  }

  [[nodiscard]] bool flag_at(const toml::table& table, std::string_view key) const {
    const toml::node* node = table.get(key);
    return node != nullptr && m_toml.flag(*node);
  }

  [[nodiscard]] Framework::Variables variables_at(const toml::table& table,
                                                  std::string_view key) const {
    Framework::Variables variables;
    for (const auto& [name, value] : table_at(table, key)) {
      variables.emplace(name.str(), m_toml.text_of(value));
    }
    return variables;
  }

  void add_builds(const toml::table& entry, FrameworkTable& table) const {
    const toml::table& builds = table_at(entry, "builds_for");
    m_toml.check_keys(builds, "builds_for");
    for (const auto& [accelerator, packages] : builds) {
      std::ranges::move(m_toml.words(packages),
                        std::back_inserter(table.builds_for[std::string(accelerator.str())]));
    }
  }

  [[nodiscard]] Framework::SmokeCheck read_check(const toml::table& check,
                                                 const Framework& framework) const {
    return {
        .name = m_toml.text_of(required(check, "name")),
        .function = m_toml.text_of(required(check, "function")),
        .packages = check.contains("packages") ? list_at(check, "packages") : framework.packages,
        .needs = list_at(check, "needs"),
        .environment = variables_at(check, "environment"),
        .computes = !check.contains("computes") || flag_at(check, "computes"),
        .needs_gpu = flag_at(check, "needs_gpu")};
  }

  [[nodiscard]] Framework read_framework(const toml::table& entry) const {
    Framework framework = {.name = m_toml.text_of(required(entry, "name")),
                           .packages = m_toml.words(required(entry, "packages")),
                           .base_packages = list_at(entry, "base_packages"),
                           .native_packages = list_at(entry, "native_packages"),
                           .gpu_code_in = list_at(entry, "gpu_code_in"),
                           .accelerator_from = list_at(entry, "accelerator_from"),
                           .cpu_builds = list_at(entry, "cpu_builds"),
                           .usual_on_cpu = flag_at(entry, "usual_on_cpu"),
                           .libraries = list_at(entry, "libraries"),
                           .symbols = list_at(entry, "symbols"),
                           .essential_files = list_at(entry, "essential_files"),
                           .optional_files = list_at(entry, "optional_files"),
                           .abi_packages = list_at(entry, "abi_packages"),
                           .covers = list_at(entry, "covers"),
                           .also_checks = list_at(entry, "also_checks"),
                           .check_environment = variables_at(entry, "check_environment")};
    if (!framework.native_packages.empty()) {
      framework.cpu_only_hint = m_toml.text_of(required(entry, "cpu_only_hint"));
    }
    for (const auto& [plugin, packages] : table_at(entry, "plugins")) {
      framework.plugins.emplace(plugin.str(), m_toml.words(packages));
    }
    for (const toml::table* file : tables_at(entry, "opens")) {
      framework.opens.push_back(
          {m_toml.text_of(required(*file, "path")), m_toml.words(required(*file, "libraries"))});
    }
    const toml::table& environment = table_at(entry, "environment");
    m_toml.check_keys(environment, "environment");
    for (const auto& [hardware, variables] : environment) {
      framework.environment.emplace(hardware.str(), variables_at(environment, hardware.str()));
    }
    for (const toml::table* check : tables_at(entry, "checks")) {
      framework.checks.push_back(read_check(*check, framework));
    }
    return framework;
  }

  TomlReader m_toml;
};

}  // namespace

FrameworkTable parse_framework_table(std::string_view text) {
  return FrameworkReader(text).read();
}

const FrameworkTable& framework_table() {
  static const FrameworkTable table = parse_framework_table(embedded_file(frameworks_file));
  return table;
}

}  // namespace stackpin
