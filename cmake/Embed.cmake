# Writes OUTPUT, a source file whose embedded_files() returns the bytes of FILES by their path below ROOT.
# The assembler reads the files, since megabytes of string literals are slow to compile.
set(symbols "")
set(entries "")
foreach(file IN LISTS FILES)
  file(RELATIVE_PATH name ${ROOT} ${file})
  file(SIZE ${file} size)
  string(MAKE_C_IDENTIFIER "embedded_${name}" symbol)
  string(APPEND symbols "asm(R\"asm(.pushsection .rodata
${symbol}: .incbin \"${file}\"
.byte 0
.popsection)asm\");
extern \"C\" [[gnu::visibility(\"hidden\")]] const char ${symbol}[];
")
  string(APPEND entries "      {\"${name}\", {${symbol}, ${size}}},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"util/embedded.hpp\"

${symbols}
const stackpin::EmbeddedFiles& stackpin::embedded_files() {
  static const EmbeddedFiles files = {
${entries}  };
  return files;
}
")
