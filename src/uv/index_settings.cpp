#include "uv/index_settings.hpp"

#include <fmt/core.h>

#include "python/indexes.hpp"
#include "util/console.hpp"
#include "util/environment.hpp"
#include "util/error.hpp"
#include "uv/pip_config.hpp"
#include "uv/uv_config.hpp"

namespace stackpin {
namespace {

class SettingsMerger {
 public:
  IndexSettings merge(const Strings& stack_indexes) {
    m_settings.uv_config = m_uv.settings_file;
    if (m_uv.is_offline) {
      m_settings.uv_environment["UV_OFFLINE"] = "1";
    }
    merge_indexes();
    merge_find_links();
    Strings indexes;
    Strings pages;
    for (const std::string& index : stack_indexes) {
      (is_page_of_links(index) ? pages : indexes).push_back(index);
    }
    put_first(indexes);
    add_pages_of_links(pages);
    merge_logins();
    merge_certificates();
    merge_insecure_hosts();
    merge_proxies();
    merge_timeout();
    return m_settings;
  }

 private:
  [[nodiscard]] std::optional<std::string> pip(const std::string& option) const {
    const auto found = m_pip.find(option);
    return found != m_pip.end() ? std::optional(found->second) : std::nullopt;
  }

  [[nodiscard]] Strings pip_list(const std::string& option) const {
    return split_words(pip(option).value_or(""));
  }

  void pass_sources(const char* variable, const Strings& locations, std::string_view separator) {
    if (!locations.empty()) {
      m_settings.uv_environment[variable] = join(locations, separator);
    }
    for (const std::string& location : locations) {
      m_uv.sources.push_back({"", location});
    }
  }

  void merge_indexes() {
    if (is_true(pip("no-index").value_or("")) && !m_uv.has_default_index &&
        !m_uv.has_extra_indexes) {
      m_settings.uv_arguments.emplace_back("--no-index");
      return;
    }
    if (!m_uv.has_default_index) {
      pass_sources("UV_DEFAULT_INDEX", pip_list("index-url"), " ");
    }
    if (!m_uv.has_extra_indexes && pip("extra-index-url")) {
      pass_sources("UV_INDEX", pip_list("extra-index-url"), " ");
      // pip weighs all its indexes together, and settings written for it count on that.
      if (!m_uv.has_index_strategy) {
        m_settings.uv_environment["UV_INDEX_STRATEGY"] = "unsafe-best-match";
      }
    }
  }

  /// A framework's own index has the builds that the stack wants, even if another has newer ones.
  void put_first(const Strings& indexes) {
    if (indexes.empty()) {
      return;
    }
    std::optional<std::string>& others =
        m_settings.uv_environment.try_emplace("UV_INDEX", get_env("UV_INDEX")).first->second;
    others = std::string(trim(join(indexes, " ") + " " + others.value_or("")));
    m_settings.uv_environment["UV_INDEX_STRATEGY"] = "unsafe-first-match";
  }

  void add_pages_of_links(Strings pages) {
    if (pages.empty()) {
      return;
    }
    std::optional<std::string>& others =
        m_settings.uv_environment.try_emplace("UV_FIND_LINKS", get_env("UV_FIND_LINKS"))
            .first->second;
    if (others && !others->empty()) {
      pages.push_back(*others);
    }
    others = join(pages, ",");
  }

  void merge_find_links() {
    Strings locations;
    for (const std::string& written : m_uv.has_find_links ? Strings() : pip_list("find-links")) {
      // pip passes over a folder that is not there, where uv would fail.
      if (contains(written, "://") || fs::exists(expand_home(written))) {
        locations.push_back(expand_home(written));
      } else {
        say("pip's find-links names a folder that does not exist: " + written);
      }
    }
    pass_sources("UV_FIND_LINKS", locations, ",");
  }

  /// uv leaves credentials out of the addresses that it gives us.
  void merge_logins() {
    for (const auto& [name, address] : m_uv.sources) {
      auto url = Url::parse(address);
      if (!url) {
        continue;
      }
      const std::string prefix =
          "UV_INDEX_" + uppercase(replace_all(replace_all(name, "-", "_"), ".", "_"));
      const auto user = get_env(prefix + "_USERNAME");
      const auto password = get_env(prefix + "_PASSWORD");
      if (!name.empty() && (user || password)) {
        url->login = Login{user.value_or(""), password.value_or("")};
      }
      if (url->login) {
        m_settings.network.logins.push_back(*url);
      }
    }
    m_settings.network.netrc_file = get_env("NETRC");
  }

  void merge_certificates() {
    NetworkSettings& network = m_settings.network;
    network.ca_folder = get_env("SSL_CERT_DIR");
    for (const auto& choice : {get_env("SSL_CERT_FILE"), pip("cert"), get_env("REQUESTS_CA_BUNDLE"),
                               get_env("CURL_CA_BUNDLE")}) {
      if (choice) {
        use_certificates(expand_home(*choice));
        break;
      }
    }
    if (const auto certificate =
            get_env("SSL_CLIENT_CERT") ? get_env("SSL_CLIENT_CERT") : pip("client-cert")) {
      network.client_certificate = expand_home(*certificate);
      m_settings.uv_environment["SSL_CLIENT_CERT"] = network.client_certificate;
    }
  }

  void use_certificates(const std::string& path) {
    if (!fs::exists(path)) {
      throw Error(Exit::bad_input, fmt::format("the CA bundle {} does not exist", path),
                  "mend SSL_CERT_FILE, pip's `cert`, REQUESTS_CA_BUNDLE or CURL_CA_BUNDLE");
    }
    const bool is_folder = fs::is_directory(path);
    (is_folder ? m_settings.network.ca_folder : m_settings.network.ca_file) = path;
    m_settings.uv_environment[is_folder ? "SSL_CERT_DIR" : "SSL_CERT_FILE"] = path;
  }

  void merge_insecure_hosts() {
    if (m_uv.insecure_hosts.empty() && pip("trusted-host")) {
      m_uv.insecure_hosts = pip_list("trusted-host");
      m_settings.uv_environment["UV_INSECURE_HOST"] = join(m_uv.insecure_hosts, " ");
    }
    for (const std::string& host : m_uv.insecure_hosts) {
      const std::string bare =
          lowercase(contains(host, "://") ? host.substr(host.find("://") + 3) : host);
      m_settings.network.insecure_hosts.push_back(bare.substr(0, bare.find('/')));
    }
  }

  void merge_proxies() {
    NetworkSettings& network = m_settings.network;
    network.proxies = m_uv.proxies;
    for (const std::string scheme : {"http", "https"}) {
      const std::string variable = scheme + "_proxy";
      if (pip("proxy") && network.proxies.emplace(scheme, pip("proxy").value_or("")).second) {
        m_settings.uv_environment[variable] = pip("proxy");
        m_settings.uv_environment[uppercase(variable)] = pip("proxy");
      }
      // uv reads the upper-case names first. libcurl would not read HTTP_PROXY at all.
      if (const auto proxy = get_env(uppercase(variable))) {
        network.proxies.emplace(scheme, *proxy);
      }
    }
    if (!m_uv.no_proxy.empty()) {
      network.no_proxy = join(m_uv.no_proxy, ",");
    }
  }

  void merge_timeout() {
    for (const auto& choice : {get_env("UV_HTTP_TIMEOUT"), pip("timeout")}) {
      const auto seconds = parse_unsigned(split(choice.value_or(""), '.')[0]);
      if (seconds && *seconds > 0) {
        m_settings.network.patience = std::chrono::seconds(*seconds);
        m_settings.uv_environment["UV_HTTP_TIMEOUT"] = std::to_string(*seconds);
        return;
      }
    }
  }

  std::map<std::string, std::string> m_pip = read_pip_config();
  UvConfig m_uv = read_uv_config();
  IndexSettings m_settings;
};

}  // namespace

IndexSettings read_index_settings(const Strings& stack_indexes) {
  return SettingsMerger().merge(stack_indexes);
}

IndexSettings index_settings_for(const Stack& stack) {
  IndexSettings settings = read_index_settings(stack.indexes);
  for (const auto& [package, source] : stack.sources) {
    if (!source.index.empty()) {
      settings.package_indexes[package] = source.index;
    }
  }
  return settings;
}

}  // namespace stackpin
