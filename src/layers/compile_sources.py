"""Compiles the sources on standard input to the contents of their .pyc files.

The image's own Python runs this with little of its library, so it imports only what is built in.
Each field, in and out, is four bytes of length and then its bytes. In come a path and a source for
each file. Out comes the bytecode, or nothing for a file that this Python cannot compile.
"""

import marshal
import sys


def read_field() -> bytes:
    return sys.stdin.buffer.read(int.from_bytes(sys.stdin.buffer.read(4), "little"))


def compile_all(file_time: int) -> None:
    magic = sys.modules["_frozen_importlib_external"].MAGIC_NUMBER
    while path := read_field():
        source = read_field()
        try:
            code = compile(source, path.decode(), "exec", dont_inherit=True, optimize=0)
            stamp = file_time.to_bytes(4, "little") + len(source).to_bytes(4, "little")
            content = magic + bytes(4) + stamp + marshal.dumps(code)
        except (SyntaxError, ValueError, RecursionError):
            content = b""
        sys.stdout.buffer.write(len(content).to_bytes(4, "little") + content)


compile_all(int(sys.argv[1]))
