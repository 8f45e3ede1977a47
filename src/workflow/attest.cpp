#include "workflow/attest.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "oci/manifest_reader.hpp"
#include "proof/cosign.hpp"
#include "util/date.hpp"
#include "util/sha256.hpp"
#include "workflow/sbom.hpp"

namespace stackpin {

ImageReference parse_pushed_name(const std::string& text) {
  ImageReference name = ImageReference::parse(text);
  if (name.registry.empty() && !contains(name.repository, "/")) {
    throw Error(Exit::bad_input,
                fmt::format("the name {} does not say which registry has the image", text),
                fmt::format("write REGISTRY/{0}, or USER/{0} for Docker Hub", text));
  }
  name.tag = name.tag.empty() && name.digest.empty() ? "latest" : name.tag;
  return name;
}

Manifest resolve_name(Repository& repository, const ImageReference& name) {
  return Manifest::parse(repository.get_manifest(name.digest.empty() ? name.tag : name.digest));
}

Strings attest_build(const std::vector<BuiltImage>& built, const ImageNames& names,
                     const OrderedJson& provenance, const std::optional<std::string>& key,
                     const Context& context) {
  ImageSet set;
  Strings sboms;
  for (const BuiltImage& each : built) {
    set.images.push_back(each.image);
    sboms.push_back(make_sbom(each.installed, each.base, context));
  }
  const PhaseTimer timer(context.timings, "attest");
  Strings records;
  std::set<std::string> done;
  for (const ImageReference& name : names) {
    if (!done.insert(ImageReference{name.registry, name.repository}.qualified()).second) {
      continue;
    }
    Repository repository(name, Repository::Access::write);
    for (std::size_t i = 0; i < built.size(); ++i) {
      std::ranges::copy(
          attach_sbom(repository, Manifest::parse(built[i].image.manifest), sboms[i], key),
          std::back_inserter(records));
    }
    records.push_back(attach_statement(repository, Manifest::parse(set.document()),
                                       predicate::provenance, provenance, key));
  }
  return records;
}

ImageUnderTest::ImageUnderTest(const std::string& name, std::optional<std::string> key,
                               const Context& context)
    : m_name(parse_pushed_name(name)),
      m_key(std::move(key)),
      m_repository(m_name, Repository::Access::write) {
  if (m_key) {
    require_signing_key(*m_key);
  }
  const Engine engine = Engine::find(context.engine);
  const PhaseTimer timer(context.timings, "pull");
  m_manifest = resolve_name(m_repository, m_name);
  m_image = read_image(
      m_manifest.content, {},
      [&](const std::string& part) { return m_repository.get_manifest(part); },
      [&](const std::string& part) { return m_repository.get_blob(part); });
  // A login that cannot write shows now, and not after the test.
  if (!m_repository.upload(digest_of("{}"), {.body = "{}"})) {
    throw m_repository.garbled();
  }
  std::vector<Finding> of_others;
  for (const TestRecord& record :
       read_test_records(m_repository, m_manifest, std::nullopt, of_others)) {
    if (!record.passed) {
      m_failures.push_back(record.id);
    }
  }

  // In containerd's store, an ID is the digest of a manifest or an index.
  const std::string pinned =
      ImageReference{m_name.registry, m_name.repository, "", digest()}.qualified();
  const Strings ids = {digest_of(m_image.config), m_image.digest, pinned};
  const auto held =
      std::ranges::find_if(ids, [&](const std::string& id) { return engine.has_image(id); });
  if (held == ids.end()) {
    say(fmt::format("pulling {} with {}", pinned, engine.name()));
    engine.pull(pinned, may_use_plain_http(m_repository.host()));
  }
  m_id = held != ids.end() ? *held : pinned;
  if (!std::ranges::equal(engine.layers_of(m_id), m_image.layers, {}, hex_of, &Layer::diff_id)) {
    throw Error(Exit::undetermined,
                fmt::format("what {} has as {} is not its image for {}", engine.name(), pinned,
                            platform_name(m_image)),
                "run this on a machine of the engine's own platform");
  }
  if (engine.has_image(name) && engine.require_image(name) != engine.require_image(m_id)) {
    warn(fmt::format("{} has another image named {}; the registry's is the one that is tested",
                     engine.name(), name));
  }
}

std::string ImageUnderTest::attach(TestRecord record) {
  record.time = format_time(std::time(nullptr));
  record.platform = platform_name(m_image);
  record.after = record.passed ? m_failures : Strings();
  return attach_statement(m_repository, m_manifest, predicate::test_result,
                          describe_test(record, digest_of(m_image.config)), m_key);
}

}  // namespace stackpin
