"""Writes an ONNX model of one node. ONNX Runtime does not need the onnx package, so nor may we.

The numbers of the fields are those of onnx.proto.
"""

from __future__ import annotations

from collections.abc import Sequence

FLOAT = 1
IR_VERSION = 7
OPERATOR_SET = 13


def varint(number: int) -> bytes:
    if number < 0x80:
        return bytes([number])
    return bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def field(number: int, value: int | str | bytes) -> bytes:
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


def float_tensor(name: str, shape: Sequence[int]) -> bytes:
    """A ValueInfoProto."""
    dimensions = b"".join(field(1, field(1, size)) for size in shape)
    return field(1, name) + field(2, field(1, field(1, FLOAT) + field(2, dimensions)))


def single_node(operator: str, inputs: dict[str, Sequence[int]], output: Sequence[int]) -> bytes:
    """The inputs are names with their shapes. None is a constant, so the node cannot be folded."""
    node = b"".join(field(1, name) for name in inputs)
    node += field(2, "result") + field(3, "node") + field(4, operator)
    graph = field(1, node) + field(2, "check")
    graph += b"".join(field(11, float_tensor(*tensor)) for tensor in inputs.items())
    graph += field(12, float_tensor("result", output))
    return field(1, IR_VERSION) + field(7, graph) + field(8, field(2, OPERATOR_SET))
