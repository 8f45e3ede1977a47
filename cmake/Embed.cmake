# Writes OUTPUT, a source file whose embedded_files() returns the bytes of FILES by their path below ROOT.
set(entries "")
foreach(file IN LISTS FILES)
  file(RELATIVE_PATH name ${ROOT} ${file})
  file(SIZE ${file} size)
  file(READ ${file} hex HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
  string(APPEND entries "      {\"${name}\", {\"${escaped}\", ${size}}},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"util/embedded.hpp\"

const stackpin::EmbeddedFiles& stackpin::embedded_files() {
  static const EmbeddedFiles files = {
${entries}  };
  return files;
}
")
