#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "util/file.hpp"

struct archive;

namespace stackpin {

/// Writes a zip file whose members are deflated, in the same way on every machine.
class ZipWriter {
 public:
  explicit ZipWriter(const File& file);

  void add(const std::string& name, std::string_view content);
  void finish();

 private:
  void check(std::int64_t result) const;

  std::unique_ptr<archive, int (*)(archive*)> m_archive;
};

}  // namespace stackpin
