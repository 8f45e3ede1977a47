// Other programs' settings, and their output.

#include <algorithm>

#include "archive/ignore_rules.hpp"
#include "base/debian_control.hpp"
#include "base/micromamba.hpp"
#include "base/mmdebstrap.hpp"
#include "fetch/source_tree.hpp"
#include "python/uv_workspace.hpp"
#include "registry/registry_login.hpp"
#include "sandbox.hpp"
#include "smoke/session.hpp"
#include "target.hpp"
#include "util/ini.hpp"
#include "util/process.hpp"
#include "uv/index_settings.hpp"
#include "uv/messages.hpp"
#include "uv/uv.hpp"

namespace stackpin::fuzz {
namespace {

/// Every program then prints the first two parts of `input`, and fails if there is a third.
void answer_with(const std::string& input) {
  answer_programs_with([parts = parts_of(input, 3)](const Command& command) {
    ProcessResult result = {.status = parts[2].empty() ? 0 : 1, .err = parts[1]};
    constexpr std::string_view option = "--output-file=";
    const auto file = std::ranges::find_if(
        command.arguments, [&](const std::string& word) { return word.starts_with(option); });
    if (file != command.arguments.end()) {
      put(file->substr(option.size()), parts[0]);
    } else if (command.on_output) {
      // A pipe divides it anywhere.
      command.on_output(parts[0].substr(0, parts[0].size() / 2));
      command.on_output(parts[0].substr(parts[0].size() / 2));
    } else {
      result.out = parts[0];
    }
    return result;
  });
}

void index_settings(const std::string& input) {
  const Strings parts = parts_of(input, 2);
  put("pip.conf", parts[0]);
  put("uv.toml", parts[1]);
  refuse_unless(!read_index_settings({}).network.logins.empty());
}

/// Docker's file, and then the answer of the credential helper that it may name.
void registry_login(const std::string& input) {
  const Strings parts = parts_of(input, 2);
  put(".docker/config.json", parts[0]);
  put_program("docker-credential-demo");
  answer_with(parts[1]);
  refuse_unless(find_registry_login("registry.example", "team/demo").has_value());
}

void dockerignore(const std::string& input) {
  const Strings parts = parts_of(input, 2);
  const IgnoreRules rules(parts[0]);
  static_cast<void>(rules.may_except_below(parts[1]));
  refuse_unless(rules.ignores(parts[1]));
}

/// A workspace's pyproject.toml, and then its member's.
void uv_workspace(const std::string& input) {
  const Strings parts = parts_of(input, 2);
  const fs::path root = put("workspace/pyproject.toml", parts[0]).parent_path();
  const fs::path member = put("workspace/packages/demo/pyproject.toml", parts[1]).parent_path();
  refuse_unless(uv_workspace_root(member) == root);
}

void build_system(const std::string& text) {
  static const Cache cache(sandbox() / "cache");
  put("project/pyproject.toml", text);
  SourceTree(Source::parse("./project"), sandbox(), "", {}, cache).build_requirements();
}

void uv(const std::string& input) {
  put_program("uv");
  answer_with(input);
  static_cast<void>(UvError({Exit::no, ""}, input).packages_without_wheels());
  const UvRequest request = {.interpreter = {{3, 13}, linux_amd64, {2, 41}},
                             .requirements = {"demo"}};
  refuse_unless(!resolve_with_uv(request, {}).packages.empty());
}

void micromamba(const std::string& input) {
  put_program("micromamba");
  answer_with(input);
  const std::vector<CondaPackage> packages =
      solve_conda({.specs = {"demo"}, .platform = linux_amd64, .glibc = {2, 41}});
  require(
      std::ranges::all_of(packages, [](const CondaPackage& each) { return is_well_formed(each); }));
  refuse_unless(!find_conda_addresses({.glibc = {2, 41}}, packages).empty());
}

void apt(const std::string& input) {
  is_refusal_of_apt(input);
  refuse_unless(!parse_simulation(input).empty());
}

/// A simulation, a list and its Release file.
void apt_lists(const std::string& input) {
  const Strings parts = parts_of(input, 3);
  put("lists/a_InRelease", parts[2]);
  const DebianPackages packages = find_in_lists(
      parse_simulation(parts[0]), {"amd64"}, put("lists/a_main_Packages", parts[1]).parent_path());
  for (const auto& [name, package] : packages) {
    require(is_well_formed(name, package));
  }
  refuse_unless(!packages.empty());
}

void debian_text(const std::string& text) {
  parse_os_release(text);
  licences_in_copyright(text);
  refuse_unless(!parse_apt_sources(text).empty());
}

Subject answering_subject(const std::string& input) {
  put_program("venv/bin/python3");
  answer_with(input);
  return Subject::environment(sandbox() / "venv");
}

void smoke_contents(const std::string& input) {
  Subject subject = answering_subject(input);
  const Contents contents = inspect_contents(subject);
  expects_gpu(contents);
  tested_frameworks(contents);
}

void smoke_probe(const std::string& input) {
  Subject subject = answering_subject(input);
  const ProbeResult result = run_probe(subject, {.has_probe = true}, std::chrono::seconds(1));
  refuse_unless(std::ranges::count(result.checks, CheckStatus::pass, &Check::status) > 0);
}

void smoke_checks(const std::string& input) {
  Subject subject = answering_subject(input);
  const std::vector<Attempt> attempts = run_checks(subject, {}, {});
  refuse_unless(!attempts.empty() && attempts[0].check.status == CheckStatus::pass);
}

}  // namespace

Parsers settings_parsers() {
  return {{"ini", [](const std::string& text) { refuse_unless(!parse_ini(text, "=:").empty()); }},
          {"indexes", index_settings},
          {"registry-login", registry_login},
          {"uv-workspace", uv_workspace},
          {"build-system", build_system},
          {"dockerignore", dockerignore}};
}

Parsers tool_parsers() {
  return {{"uv", uv},
          {"micromamba", micromamba},
          {"apt", apt},
          {"apt-lists", apt_lists},
          {"debian-text", debian_text},
          {"smoke-contents", smoke_contents},
          {"smoke-probe", smoke_probe},
          {"smoke-checks", smoke_checks}};
}

}  // namespace stackpin::fuzz
