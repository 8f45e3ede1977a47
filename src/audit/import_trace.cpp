#include "audit/import_trace.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "audit/processor.hpp"
#include "util/embedded.hpp"
#include "util/process.hpp"
#include "util/sha256.hpp"
#include "util/temporary.hpp"

namespace stackpin {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TracedFailure, kind, what, provider, file, line, owner, package,
                                   lost, is_fatal)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ImportTrace, loaded, sought, optional, opening, compiling_cuda,
                                   needing_toolkit, torch_cuda, failures, unparsed)

namespace {

/// By their paths in the folder that Python runs them from.
EmbeddedFiles tracer_files() {
  EmbeddedFiles files;
  for (const std::string_view folder : {"src/audit/", "src/smoke/"}) {
    files.merge(embedded_files_in(folder));
  }
  std::erase_if(files, [](const auto& file) { return !file.first.starts_with("stackpin_"); });
  return files;
}

std::string request_for(const std::vector<PackageFacts>& packages, const System& system,
                        const Version& python) {
  nlohmann::json request = {{"python", nlohmann::json::array()},
                            {"machine", name_of_machine(machine_of(packages, system))},
                            {"has_other_modules", system.has_other_modules},
                            {"variables", system.variables}};
  // Until 3.12 a new environment had setuptools, which requirements files therefore leave out.
  request["may_have_setuptools"] =
      system.knowledge == System::Knowledge::no_cuda && python < Version{3, 12};
  if (python != Version()) {
    request["python"] = {python.part(0), python.part(1)};
  }
  std::string sources;
  for (const PackageFacts& package : packages) {
    std::set<std::string_view> files;
    std::vector<std::pair<std::string_view, std::size_t>> sizes;
    for (const auto& [path, fingerprint] : package.files) {
      files.insert(path);
    }
    for (const LibraryFacts& library : package.libraries) {
      files.insert(library.path);
    }
    for (const auto& [path, packed] : package.sources) {
      sizes.emplace_back(path, packed.size());
      sources += packed;
    }
    request["packages"].push_back({{"name", package.name},
                                   {"version", package.version},
                                   {"requirements", package.requirements},
                                   {"files", files},
                                   {"sources", sizes}});
  }
  return request.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace) + "\n" + sources;
}

std::string run_tracer(std::string request, const Cache& cache) {
  const TemporaryFolder folder(cache.scratch());
  for (const auto& [path, content] : tracer_files()) {
    fs::create_directories((folder.path() / path).parent_path());
    File::open_to_append(folder.path() / path).write(content);
  }
  // -I and -S keep this machine's own packages and settings out of it.
  const ProcessResult result = run({.arguments = {"python3", "-I", "-S", "-B", "-Wignore",
                                                  folder.path() / "stackpin_trace/__main__.py"},
                                    .feed = feed_text(std::move(request))});
  if (!result.ok()) {
    const Strings lines = split_lines(trim(result.err));
    throw Error(Exit::undetermined, fmt::format("python3 ended with status {}: {}", result.status,
                                                lines.empty() ? "" : lines.back()));
  }
  return result.out;
}

}  // namespace

ImportTrace trace_imports(const std::vector<PackageFacts>& packages, const System& system,
                          const Version& python, const Cache& cache) {
  if (packages.empty()) {
    return {};
  }
  std::string request = request_for(packages, system, python);
  std::string inputs = "imports 1 " + sha256_hex(request);
  for (const auto& [path, content] : tracer_files()) {
    inputs += content;
  }
  if (const auto record = cache.read_record(inputs)) {
    return nlohmann::json::parse(*record).get<ImportTrace>();
  }
  try {
    const std::string answer = run_tracer(std::move(request), cache);
    auto trace = nlohmann::json::parse(answer).get<ImportTrace>();
    // A newer Python may read more.
    if (trace.unparsed.empty()) {
      cache.write_record(inputs, answer);
    }
    return trace;
  } catch (const Error& error) {
    if (error.status() == Exit::interrupted) {
      throw;
    }
    return {.error = error.what()};
  } catch (const nlohmann::json::exception&) {
    return {.error = "python3 gave an answer that could not be read"};
  }
}

}  // namespace stackpin
