#include "layers/bytecode.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <deque>

#include "archive/zip_writer.hpp"
#include "binary/bytes.hpp"
#include "binary/wheel.hpp"
#include "layers/wheel_layer.hpp"
#include "oci/file_tree.hpp"
#include "util/embedded.hpp"
#include "util/parallel.hpp"

namespace stackpin {
namespace {

// Of source, for one process. What a process compiled earlier can show in its later output, so the
// batches must not depend on the number of processors.
constexpr std::uint64_t batch_size = 1'500'000;

using Batch = std::vector<const WheelFile*>;

std::vector<Batch> batches_of(const Wheel& wheel) {
  std::vector<Batch> batches;
  std::uint64_t filled = batch_size;
  for (const WheelFile& file : wheel.files()) {
    if (file.scheme == Scheme::library && !file.is_folder() && file.path.ends_with(".py")) {
      if (filled >= batch_size) {
        batches.emplace_back();
        filled = 0;
      }
      batches.back().push_back(&file);
      filled += file.member->size;
    }
  }
  return batches;
}

std::string field(std::string_view bytes) {
  return little_endian_32(bytes.size()).append(bytes);
}

/// The bytecode of each file, or nothing for one that is not valid Python.
Strings compile_batch(const Wheel& wheel, const Batch& batch, const std::string& site_packages,
                      PythonRuntime& python) {
  std::string input;
  for (const WheelFile* file : batch) {
    input += field(site_packages + "/" + file->path) + field(wheel.zip().read(*file->member));
  }
  Command command =
      python.command({"-c", std::string(embedded_file("src/layers/compile_sources.py")),
                      std::to_string(paths::file_time)});
  command.feed = feed_text(std::move(input));
  const ProcessResult result = run(command);
  Strings compiled;
  for (std::string_view rest = result.out; result.ok() && rest.size() >= 4;) {
    compiled.emplace_back(rest.substr(4, Bytes(rest).u32(0)));
    rest.remove_prefix(4 + compiled.back().size());
  }
  if (compiled.size() != batch.size()) {
    throw Error(
        Exit::undetermined,
        fmt::format("the image's Python could not compile {} on this machine (status {}):\n{}",
                    wheel.name(), result.status, last_lines(result.err, 5)),
        "programs in the cache folder must be allowed to run; or write bytecode = false");
  }
  return compiled;
}

std::string cached_path(const fs::path& source, const Version& series) {
  const std::string name = source.filename();
  return source.parent_path() / "__pycache__" /
         fmt::format("{}.cpython-{}{}.pyc", name.substr(0, name.size() - 3), series.part(0),
                     series.part(1));
}

}  // namespace

std::string BytecodeBuilder::inputs_of(const std::string& kind, const WheelGroup& wheels) const {
  // Raise the number whenever the same wheels would give other bytes.
  std::string inputs = fmt::format("bytecode 1 {}\n{}", kind, m_python.identity());
  for (const LockedPackage& wheel : wheels) {
    inputs += fmt::format("\n{} {}", wheel.name, wheel.sha256);
  }
  return inputs + m_place.identity();
}

std::string BytecodeBuilder::inputs_of_layer(const WheelGroup& wheels) const {
  return inputs_of(m_compression == Compression::splice ? "layer" : "single-member", wheels);
}

std::optional<Layer> BytecodeBuilder::find(const WheelGroup& wheels) const {
  return find_layer_of_wheels(m_cache, inputs_of_layer(wheels), wheels.size(), m_offers);
}

OfferedParts BytecodeBuilder::offered_parts(const WheelGroup& wheels) const {
  Strings wanted;
  for (const LockedPackage& wheel : needed(wheels, {})) {
    wanted.push_back(inputs_of_layer({wheel}));
  }
  return {wanted, m_offers};
}

WheelGroup BytecodeBuilder::needed(const WheelGroup& wheels, const OfferedParts& parts) const {
  WheelGroup rest = wheels;
  std::erase_if(rest, [&](const LockedPackage& wheel) {
    return parts.has(inputs_of_layer({wheel})) || recall_layer(m_cache, inputs_of("zip", {wheel}));
  });
  return rest;
}

/// The zip file is cached as a layer is.
Layer BytecodeBuilder::compile(const LockedPackage& package, PrioritySemaphore& processors,
                               std::size_t rank) const {
  if (auto known = recall_layer(m_cache, inputs_of("zip", {package}))) {
    stream_checked(*known, m_cache, [](std::string_view) {});
    return *known;
  }
  PendingFile pending(m_cache.scratch());
  ZipWriter zip(pending.file());
  try {
    const Wheel wheel(m_cache.wheel(package.sha256), package.name);
    const std::vector<Batch> batches = batches_of(wheel);
    // A few at a time, so that little waits in memory.
    for (std::size_t first = 0; first < batches.size(); first += 2 * processors.width()) {
      std::vector<Strings> compiled(std::min(2 * processors.width(), batches.size() - first));
      parallel_for(compiled.size(), processors.width(), [&](std::size_t i) {
        processors.run(rank, [&] {
          compiled[i] = compile_batch(wheel, batches[first + i], m_place.site_packages, m_python);
        });
      });
      for (std::size_t i = 0; i < compiled.size(); ++i) {
        for (std::size_t j = 0; j < compiled[i].size(); ++j) {
          if (!compiled[i][j].empty()) {
            zip.add(cached_path(batches[first + i][j]->path, m_python.series()), compiled[i][j]);
          }
        }
      }
    }
  } catch (const Error& error) {
    throw wheel_error(package, error, m_cache);
  }
  zip.finish();
  const std::string hash = sha256_of_file(pending.path());
  Layer layer = {hash, hash, pending.file().size(), package.name + "'s bytecode"};
  pending.publish(m_cache.blob(hash));
  remember_layer(m_cache, inputs_of("zip", {package}), layer);
  return layer;
}

Layer BytecodeBuilder::build(const WheelGroup& wheels, const OfferedParts& parts,
                             PrioritySemaphore& processors, std::size_t rank) const {
  std::deque<ZipArchive> zips;
  FileTree tree;
  Strings names;
  for (const LockedPackage& package : wheels) {
    names.push_back(package.name);
    tree.begin_part(inputs_of_layer({package}), true);
    if (parts.has(inputs_of_layer({package}))) {
      parts.add_to(tree, inputs_of_layer({package}));
      continue;
    }
    const ZipArchive& zip =
        zips.emplace_back(m_cache.blob(compile(package, processors, rank).digest));
    for (const ZipMember& member : zip.members()) {
      tree.add_member(m_place.site_packages + "/" + member.name, zip, member, false);
    }
  }
  tree.restate_folders(m_place.folders);
  Layer layer;
  processors.run(rank, [&] {
    LayerWriter writer(m_cache, m_compression);
    tree.write(writer, [](std::uint64_t) {}, [](const ZipArchive&, const Error&) {});
    layer = writer.finish("the bytecode of " + join(names, " "));
  });
  layer.parts = tree.parts();
  layer.is_borrowed = !parts.empty();
  record_layer(m_cache, inputs_of_layer(wheels), layer);
  return layer;
}

std::string with_time_of_image(std::string bytecode) {
  // After the magic number come flags, which are 0 where a time follows rather than a hash.
  if (bytecode.size() >= 16 && bytecode.substr(2, 6) == std::string_view("\r\n\0\0\0\0", 6)) {
    bytecode.replace(8, 4, little_endian_32(paths::file_time));
  }
  return bytecode;
}

}  // namespace stackpin
