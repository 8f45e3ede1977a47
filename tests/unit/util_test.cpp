#include <atomic>

#include "testing.hpp"
#include "util/background_sink.hpp"
#include "util/characters.hpp"
#include "util/ini.hpp"
#include "util/parallel.hpp"
#include "util/process.hpp"
#include "util/sha256.hpp"
#include "util/spelling.hpp"
#include "util/temporary.hpp"

using namespace stackpin;
using namespace std::string_view_literals;

TEST_CASE("text is decoded however it was saved") {
  CHECK(decode_text("\xef\xbb\xbfx\r\ny") == "x\ny\n");
  CHECK(decode_text("\xff\xfex\0\r\0\n\0\xe9\0"sv) == "x\n\xc3\xa9\n");
  CHECK(decode_text("\xfe\xff\xd8\x3d\xde\x00"sv) == "\xf0\x9f\x98\x80\n");
  CHECK_ERROR(decode_text("ok\ncaf\xe9\n"), "line 2 is not UTF-8");
  CHECK_FALSE(is_utf8("\xc0\xaf"));
  CHECK_FALSE(is_utf8("\xed\xa0\x80"));
}

TEST_CASE("credentials and control characters never reach the terminal") {
  CHECK(without_credentials("a https://u:p@ss@host/x@y and ftp://h/") ==
        "a https://host/x@y and ftp://h/");
  CHECK(printable("a\x1b[2J\n") == "a\\x1b[2J\n");
}

TEST_CASE("the nearest spelling is offered only when it is near") {
  const Strings keys = {"name", "python", "packages"};
  CHECK(nearest("pyhton", keys) == "python");
  CHECK(nearest("Package", keys) == "packages");
  CHECK_FALSE(nearest("cuda", keys));
}

TEST_CASE("INI values go on in deeper lines") {
  IniFile file =
      parse_ini("[a]\n# note\nx =\n  1\n  2\ny: http://h\n[b]\n  p = 1\n  q = 2\n", "=:");
  CHECK(file["a"]["x"] == "1\n2");
  CHECK(file["a"]["y"] == "http://h");
  CHECK(file["b"]["q"] == "2");
  CHECK_ERROR(parse_ini("[a]\noops\n", "="), "line 2");
}

TEST_CASE("SHA-256 matches the published test vector") {
  Sha256 hash;
  hash.update("abc");
  CHECK(hash.hex() == "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  CHECK(hash.base64url() == "ungWv48Bz-pBQUDeXa4iI7ADYaOWF3qctBD_YfIAFa0");
}

TEST_CASE("a file is replaced whole, through links, and an abandoned one leaves nothing") {
  const TemporaryFolder folder;
  write_file(folder.path() / "real", "old");
  fs::permissions(folder.path() / "real", fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink("real", folder.path() / "link");
  write_file(folder.path() / "link", "new");
  PendingFile(folder.path()).file().write("never published");
  CHECK(read_file(folder.path() / "real") == "new");
  CHECK(fs::status(folder.path() / "real").permissions() ==
        (fs::perms::owner_read | fs::perms::owner_write));
  CHECK(std::distance(fs::directory_iterator(folder.path()), {}) == 2);
}

TEST_CASE("a program gets its arguments as text, and large input does not deadlock") {
  CHECK(run({.arguments = {"printf", "%s", "$(id); *"}}).out == "$(id); *");
  const std::string large(3'000'000, 'x');
  CHECK(run({.arguments = {"cat"}, .feed = feed_text(large)}).out.size() == large.size());
  CHECK(run({.arguments = {"printenv", "A"}, .environment = {{"A", "b"}}}).out == "b\n");
  CHECK(run({.arguments = {"/usr/bin/printenv", "PATH"}, .environment = {{"PATH", std::nullopt}}})
            .status == 1);
  CHECK_ERROR(run({.arguments = {"no-such-program"}}), "cannot start no-such-program");
}

TEST_CASE("a program is stopped at its time limit") {
  const ProcessResult result =
      run({.arguments = {"sleep", "600"}, .time_limit = std::chrono::seconds(0)});
  CHECK(result.timed_out);
  CHECK_FALSE(result.ok());
}

TEST_CASE("parallel work is all done, and a failure comes back") {
  std::atomic<std::size_t> sum = 0;
  parallel_for(100, 4, [&](std::size_t i) { sum += i; });
  CHECK(sum == 4950);
  CHECK_ERROR(parallel_for(9, 4, [](std::size_t) { throw Error(Exit::no, "broke"); }), "broke");
}

TEST_CASE("a background sink keeps the order of bytes, and passes failures back") {
  std::mt19937 random(1);
  std::string sent;
  std::string received;
  BackgroundSink sink([&](std::string_view piece) { received += piece; });
  for (int i = 0; i < 40; ++i) {
    const std::string piece(random() % 900'000, static_cast<char>(i));
    sink.write(piece);
    sent += piece;
  }
  sink.finish();
  CHECK(sha256_hex(received) == sha256_hex(sent));

  BackgroundSink failing([](std::string_view) { throw Error(Exit::undetermined, "disk full"); });
  CHECK_ERROR((failing.write(sent), failing.finish()), "disk full");
}
