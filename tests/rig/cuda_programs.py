"""Programs that look as if nvcc had built them."""

import struct
from collections.abc import Iterable

PTX, MACHINE_CODE = 1, 2
EM_CUDA = 190
PROGBITS, STRTAB = 1, 3
EXECUTABLE = 4

ELF_HEADER = struct.Struct("<16sHHIQQQIHHHHHH")
SECTION = struct.Struct("<IIQQQQIIQQ")


def with_cuda_code(program: bytes, machine_code: Iterable[int], ptx: Iterable[int] = (),
                   ptx_version: int = 61) -> bytes:
    """`program`, which still runs, with kernels for these capabilities (61 is 6.1).

    The driver must know `ptx_version` to use the PTX. The stand-in driver knows up to 61.
    """
    machine_code = list(machine_code)
    from_the_link = [_entry(MACHINE_CODE, each, _cubin(flags=0)) for each in machine_code]
    kernels = [_entry(MACHINE_CODE, each, _cubin(flags=EXECUTABLE)) for each in machine_code]
    kernels += [_entry(PTX, each, b".entry k() { ret; }", ptx_version) for each in ptx]
    return _with_section(program, b".nv_fatbin", _container(from_the_link) + _container(kernels))


def _padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 8)


def _container(entries: list[bytes]) -> bytes:
    body = b"".join(entries)
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(body)) + body


def _entry(kind: int, capability: int, payload: bytes, version: int = 17) -> bytes:
    payload = _padded(payload)
    major, minor = divmod(version, 10)
    return struct.pack("<HHIQ8xHHI8xQ16x", kind, 0x101, 64, len(payload), minor, major,
                       capability, 0x11) + payload


def _cubin(flags: int) -> bytes:
    header = ELF_HEADER.pack(b"\x7fELF\2\1\1", 2, EM_CUDA, 1, 0, 0, ELF_HEADER.size, 0,
                             ELF_HEADER.size, 0, 0, SECTION.size, 2, 0)
    return header + bytes(SECTION.size) + SECTION.pack(0, PROGBITS, flags, 0, 0, 0, 0, 0, 8, 0)


def _with_section(program: bytes, name: bytes, contents: bytes) -> bytes:
    """Appends the section, and new tables of names and of sections. The loader reads neither."""
    *front, table_at, flags, size, segment_size, segments, _, count, names_index = (
        ELF_HEADER.unpack_from(program))
    table = [program[table_at + i * SECTION.size:][:SECTION.size] for i in range(count)]
    own_name, _, _, _, names_at, names_size, *_ = SECTION.unpack(table[names_index])
    names = _padded(program[names_at:names_at + names_size] + name + b"\0")

    body = _padded(program)
    table.append(SECTION.pack(names_size, PROGBITS, 0, 0, len(body), len(contents), 0, 0, 8, 0))
    body += contents
    table[names_index] = SECTION.pack(own_name, STRTAB, 0, 0, len(body), len(names), 0, 0, 1, 0)
    body += names
    header = ELF_HEADER.pack(*front, len(body), flags, size, segment_size, segments, SECTION.size,
                             len(table), names_index)
    return header + body[len(header):] + b"".join(table)
