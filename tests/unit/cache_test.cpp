#include "store/cache.hpp"

#include "testing.hpp"
#include "util/sha256.hpp"
#include "util/temporary.hpp"

namespace stackpin {

TEST_CASE("a record with any byte changed, or cut short anywhere, is a miss") {
  const TemporaryFolder folder(fs::temp_directory_path());
  const Cache cache(folder.path());
  cache.write_record("inputs", "sm_80\nsm_90");
  REQUIRE(cache.read_record("inputs") == "sm_80\nsm_90");

  const fs::path path = *fs::directory_iterator(cache.root() / "records");
  const std::string whole = read_file(path);
  // Caches that a release wrote have this form.
  CHECK(path == folder.path() / "v1/records" / sha256_hex("inputs"));
  CHECK(whole == sha256_hex("sm_80\nsm_90") + "\nsm_80\nsm_90");
  for (std::size_t i = 0; i < whole.size(); ++i) {
    std::string changed = whole;
    ++changed[i];
    for (const std::string& damaged : {changed, whole.substr(0, i)}) {
      const File file = File::open_to_append(path);
      file.truncate();
      file.write(damaged);
      CHECK(!cache.read_record("inputs"));
    }
  }
}

}  // namespace stackpin
