"""usage: seeds.py FUZZER FOLDER. Writes small inputs of every shape for it to start from."""

import gzip
import json
import os
import platform
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(TESTS / "e2e"))

from builder import Builder, with_every_record  # noqa: E402
from conftest import allow_any_tracer  # noqa: E402
from harness import BUILD, TARGETS, TOOLS, build_target, wait_for  # noqa: E402


def stream():
    small = Builder(raw=True)
    small.sample(["leaf", "main"], 3)
    text = small.text()
    unnamed = Builder()
    unnamed.sample([{"func": "prog+0x10", "module": "/bin/prog", "unnamed": "stripped",
                     "code_address": "0x1000", "code_offset": "0x1000"},
                    {"func": "[jit]", "lang": "jit", "unnamed": "no map"}])
    unnamed.window()
    unnamed.emit("jit_name", defs=[{"pid": 100, "address": "0x1011", "func_str_id": 1}])
    addresses = '"addresses":["0x1010","0x1011"],"pid":100,"frame_ids"'
    return {
        "unnamed": unnamed.text().replace('"frame_ids"', addresses).encode(),
        "small": text.encode(),
        "every-record": with_every_record().text().encode(),
        "cpython": (TESTS / "streams/cpython-3.15.jsonl").read_bytes(),
        "gzip": gzip.compress(text.encode(), compresslevel=0, mtime=0),
        "utf-16": text.encode("utf-16"),
        "pretty": json.dumps([json.loads(line) for line in small.lines], indent=1).encode(),
        "killed": ("stray\r\n" + text[:-300] + text).encode(),
    }


PACK = "llvm-dwp seed.dwo -o packed; rm seed.dwo"
EMBED = """for name in $(readelf -WS packed | grep -o '\\.debug_[a-z_.]*'); do
    objcopy --dump-section $name=part packed; objcopy --add-section $name=part seed; done"""
# The source, the compiler, and what is done to the result.
ELF_SEEDS = [
    ("inlines.c", "gcc -gdwarf-4", ""),
    ("inlines.c", "gcc -gz", ""),
    ("inlines.c", "gcc", "printf '\\1' | dd of=seed bs=1 seek=9 conv=notrunc status=none"),
    ("inlines.c", "gcc", "objcopy --add-gnu-debuglink=seed.o -S seed"),
    ("inlines.c", "gcc -fno-asynchronous-unwind-tables", "strip -g seed"),
    ("inlines.c", "clang -gdwarf-4 -gsplit-dwarf", f"{PACK}; {EMBED}"),
    ("inlines.c", "gcc -gsplit-dwarf", f"{PACK}; {EMBED}"),
    ("names.cc", "clang++ -gsplit-dwarf", f"mv seed.dwo packed; {EMBED}"),
    ("lambdas.cc", "g++", ""),
    ("inlines.c", "gcc -Douter=__pyx_pw_1m_1K_3do_it -Dmiddle=__pyx_gb_1m_2g -Dmain=PyInit_m "
     "-Dinner=_ZN1a4b\\$C\\$17h0123456789abcdefE", ""),
]


def elf():
    seeds = {}
    for number, (source, compiler, finish) in enumerate(ELF_SEEDS):
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run(["bash", "-ec", f"""
                {compiler} -O2 -g -w -fPIC -c {TARGETS / source} -o seed.o
                gcc -shared -nostdlib -Wl,-z,max-page-size=256,-z,common-page-size=256 \\
                    seed.o -o seed
                {finish}"""], cwd=folder, check=True)
            seeds[f"seed{number}"] = Path(folder, "seed").read_bytes()
    return seeds


def go_program(magic, record_size, call_size, name_offset, data_word):
    """Two functions of 64 bytes, each with two inlined calls, laid out for read_go_table.c."""
    base, table_offset, text = 0x10000, 512, 0x1000
    names = b"first\0main.f\0runtime.morestack\0main.g\0"
    # The frame size, file, line and inline index, at offsets 1, 4, 7 and 12.
    values = bytes([0, 18, 64, 0, 2, 64, 0, 20, 32, 2, 32, 0, 0, 16, 2, 16, 2, 16, 3, 16, 0])
    records = [struct.pack("<9I", entry, name, 0, 0, 1, 4, 7, 3, 0).ljust(record_size - 1, b"\0")
               + struct.pack("<B7I", 4, 0, 0, 12, 0, 0, 0, 0) for entry, name in [(0, 6), (64, 13)]]
    functions = struct.pack("<6I", 0, 24, 64, 24 + len(records[0]), 128, 0) + b"".join(records)
    tree = b"".join((bytes(name_offset) + struct.pack("<2I", 31, call)).ljust(call_size, b"\0")
                    for call in (4, 20))
    parts = [names, bytes(4), b"main.go\0", values, functions, tree]
    offsets = [72 + sum(map(len, parts[:count])) for count in range(len(parts))]
    table = base + table_offset
    module = {0: table, 1: table + offsets[0], 22: text, data_word: table + offsets[5]}
    return (struct.pack("<64Q", *(module.get(word, 0) for word in range(64)))
            + struct.pack("<IHBB8Q", magic, 0, 1, 8, 2, 1, 0, *offsets[:5]) + b"".join(parts))


def go_table():
    return {"1.18": go_program(0xfffffff0, 40, 20, 12, 38),
            "1.20": go_program(0xfffffff1, 44, 16, 4, 40),
            "1.27": go_program(0xfffffff1, 44, 16, 4, 43)}


WAITS = """
import ctypes, gc, sys, threading
ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_ulong(-1), 0, 0, 0)  # PR_SET_PTRACER_ANY
threading.current_thread().name = "näme"
lock, event = threading.RLock(), threading.Event()
owner = threading.Thread(target=lock.acquire)
owner.start()
owner.join()
def größe(_):
    runtime = ctypes.addressof(ctypes.c_char.in_dll(ctypes.pythonapi, "_PyRuntime"))
    values = [None, True, -7**50, 0.1, 2j, "é\\n", b"a", bytearray(1), (1,), {1: {2}}, vars(event)]
    print(runtime, sys.hexversion)
    lock.acquire() if sys.version_info.minor % 2 else event.wait()
def steps():
    yield sorted([1], key=größe)
class Cycle:
    def __del__(self):
        list(steps())
cycle = Cycle()
cycle.me = cycle
del cycle
gc.collect()
"""


def python():
    seeds = {}
    for interpreter in [sys.executable, *sorted(TOOLS.glob("python3*/bin/python"))]:
        with subprocess.Popen([interpreter, "-uc", WAITS], stdin=subprocess.PIPE,
                              stdout=subprocess.PIPE, text=True) as target:
            facts = target.stdout.readline().split()
            wait_for(lambda: ") S " in Path(f"/proc/{target.pid}/stat").read_text())
            try:
                _, futex, *_, sp, _ = Path(f"/proc/{target.pid}/syscall").read_text().split()
                seeds[Path(interpreter).parts[-3]] = subprocess.check_output(
                    [BUILD / "fuzz/read_python", "--capture", str(target.pid), *facts, futex, sp])
            finally:
                target.kill()
    return seeds


def note(kind, contents):
    return struct.pack("<III8s", 5, len(contents), kind, b"CORE") + contents + bytes(
        -len(contents) % 4)


def core_of(process):
    """A small core of a process whose threads all wait, made from /proc in the kernel's form."""
    proc = Path(f"/proc/{process.pid}")
    notes, stacks = [], []
    machine, pc_at, sp_at = {"x86_64": (62, 16, 19), "aarch64": (183, 32, 31)}[platform.machine()]
    for thread in sorted((proc / "task").iterdir()):
        call = (thread / "syscall").read_text().split()
        number, *arguments, sp, pc = (int(word, 0) for word in call)
        if machine == 62:  # by their places in user_regs_struct; the result is ERESTARTSYS
            registers = {15: number, 10: 2**64 - 512, 11: pc}
            registers.update(zip((14, 13, 12, 7), arguments))
        else:
            registers, pc = {8: number, **dict(enumerate(arguments))}, pc - 4
        registers |= {pc_at: pc, sp_at: sp}
        notes.append(note(1, struct.pack("<12xH18xI76x35Q", 11, int(thread.name),
                                         *(registers.get(at, 0) for at in range(35)))))
        stacks.append(sp & -4096)
    notes.insert(1, note(0x53494749, struct.pack("<iii4xQ104x", 11, 0, 1, 16)))
    notes += [note(3, struct.pack("<24xI12x16s80s", process.pid, b"seed", b"./seed")),
              note(6, (proc / "auxv").read_bytes())]

    loads, files, names = [], [], b""
    with open(proc / "mem", "rb", buffering=0) as memory:
        for line in (proc / "maps").read_text().splitlines():
            span, modes, offset, _, inode, *name = line.split()
            start, end, offset = (int(word, 16) for word in [*span.split("-"), offset])
            start = next((sp for sp in stacks if start <= sp < end), start)
            size = end - start if start in stacks or name == ["[vdso]"] else 0
            if inode != "0":
                files.append(struct.pack("<3Q", start, end, offset // 4096))
                names += name[0].encode() + b"\0"
                size = 4096 * (offset == 0 or "w" in modes)
            flags = sum(bit for bit, mode in zip((4, 2, 1), "rwx") if mode in modes)
            held = os.pread(memory.fileno(), size, start) if size else b""
            loads.append((flags, start, end - start, held))
    notes.append(note(0x46494c45, struct.pack("<QQ", len(files), 4096) + b"".join(files) + names))

    body, start = b"".join(notes), 64 + 56 * (len(loads) + 1)
    table = struct.pack("<II6Q", 4, 0, start, 0, 0, len(body), 0, 4)
    for flags, address, size, held in loads:
        table += struct.pack("<II6Q", 1, flags, start + len(body), address, 0, len(held), size, 1)
        body += held
    return struct.pack("<16sHHI3QI6H", b"\x7fELF\2\1\1", 4, machine, 1, 0, 64, 0, 0, 64, 56,
                       len(loads) + 1, 0, 0, 0) + table + body


def core():
    """The programs are static, as reading the debug info of libc would take most of the time."""
    seeds = {}
    for source, argument in ("crashes.c", "none"), ("deadlock.c", "plain"):
        with subprocess.Popen([build_target(source, "-static", "-g0"), argument], env={},
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                              preexec_fn=allow_any_tracer) as target:
            target.stdout.readline()
            wait_for(lambda: all(") S " in path.read_text()
                                 for path in Path(f"/proc/{target.pid}/task").glob("*/stat")))
            seeds[source] = core_of(target)
        seeds[f"missing-{source}"] = seeds[source].replace(b"test-targets", b"no-such-file")
    return seeds


def main(fuzzer, folder):
    folder.mkdir(exist_ok=True)
    make = {"stream": stream, "elf": elf, "go_table": go_table, "python": python,
            "core": core}[fuzzer]
    for name, content in make().items():
        (folder / name).write_bytes(content)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
