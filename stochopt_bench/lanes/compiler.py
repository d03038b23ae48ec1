"""Turns LLVM's text into a function that Python can call, and caches the machine code on disk.

A kernel's name is a hash of all that decides its machine code, so edited code can never meet an
old entry, and two processes that race to write an entry write the same thing.

LLVM is set up as numba sets it up on each platform, and numba's variables for the processor and
the cache apply. numba itself is not imported, since it takes a third of a second to start.
"""

import ctypes
import hashlib
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import llvmlite
import llvmlite.binding as llvm

from stochopt_bench import locations
from stochopt_bench.errors import InputError
from stochopt_bench.files import write_atomically
from stochopt_bench.lanes.program import ENTRY_POINT

# A kernel takes the address of its table of arguments. ctypes releases the interpreter meanwhile.
KERNEL_TYPE = ctypes.CFUNCTYPE(None, ctypes.c_void_p)

# What LLVM calls where the processor has no instruction. With an "f" added, each takes float32.
C_FUNCTIONS = ("sin", "cos", "fmod", "fma", "floor", "ceil")

_CHECKSUM_BYTES = hashlib.sha256().digest_size
_lock = threading.Lock()
_loaded: dict[str, Callable[[int], None]] = {}


class Processor(NamedTuple):
    """What kernels are compiled for, in LLVM's words."""

    triple: str
    model: str
    features: str


@cache
def processor() -> Processor:
    """This machine's, unless NUMBA_CPU_NAME or NUMBA_CPU_FEATURES says otherwise."""
    model = os.environ.get("NUMBA_CPU_NAME", llvm.get_host_cpu_name())
    own_features = "" if model.lower() == "generic" else llvm.get_host_cpu_features().flatten()
    features = os.environ.get("NUMBA_CPU_FEATURES", own_features)
    return Processor(llvm.get_process_triple(), model, features)


def compiled(code: str) -> Callable[[int], None]:
    """The kernel in this text: loaded already, found in the cache, or else compiled and cached."""
    name = "kernel_" + hashlib.sha256((_compiler_identity() + code).encode()).hexdigest()[:32]
    with _lock:
        if name not in _loaded:
            path = locations.kernel_folder() / name
            machine_code = _read(path)
            if machine_code is None:
                machine_code = object_file(code, name, processor())
                _write(path, machine_code)
            _loaded[name] = _load(machine_code, name)
        return _loaded[name]


def object_file(code: str, name: str, target: Processor) -> bytes:
    """The optimised machine code of a kernel, whose entry point gets this name."""
    machine, module = _target_machine(target), llvm.parse_assembly(code)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.get_function(ENTRY_POINT).name = name
    module.verify()
    tuning = llvm.create_pipeline_tuning_options(speed_level=3)
    tuning.slp_vectorization = False  # kernels are written in vectors already
    passes = llvm.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(module, passes)
    return machine.emit_object(module)


@cache
def _compiler_identity() -> str:
    own_source = hashlib.sha256(Path(__file__).read_bytes()).hexdigest()
    return repr((own_source, llvmlite.__version__, llvm.llvm_version_info, processor()))


def _target_machine(target: Processor) -> llvm.TargetMachine:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    architecture = llvm.Target.from_triple(target.triple)
    relocation = {"x86": "static", "ppc": "pic"}.get(architecture.name[:3], "default")
    return architecture.create_target_machine(
        target.model, target.features, opt=3, reloc=relocation, codemodel="jitdefault", jit=True
    )


@cache
def _engine() -> llvm.ExecutionEngine:
    """It owns the memory of every kernel, so it lasts as long as the process."""
    llvm.check_jit_execution()
    if sys.platform == "win32":  # where a process may hold several C libraries: take Python's
        library = ctypes.CDLL("ucrtbase")
        for name in (*C_FUNCTIONS, *(f"{each}f" for each in C_FUNCTIONS)):
            llvm.add_symbol(name, ctypes.cast(library[name], ctypes.c_void_p).value)
    empty = llvm.parse_assembly("")
    empty.triple = processor().triple
    return llvm.create_mcjit_compiler(empty, _target_machine(processor()))


def _load(machine_code: bytes, name: str) -> Callable[[int], None]:
    engine = _engine()
    engine.add_object_file(llvm.ObjectFileRef.from_data(machine_code))
    engine.finalize_object()
    return KERNEL_TYPE(engine.get_function_address(name))


def _checksum(path: Path, machine_code: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + machine_code).digest()


def _read(path: Path) -> bytes | None:
    """A cached kernel, if it is whole. LLVM would crash on a damaged one, or run it."""
    try:
        content = path.read_bytes()
    except OSError:
        return None
    checksum, machine_code = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
    return machine_code if checksum == _checksum(path, machine_code) else None


def _write(path: Path, machine_code: bytes) -> None:
    with suppress(InputError):  # the cache only saves time, so it may be full or read-only
        write_atomically(path, _checksum(path, machine_code) + machine_code)
