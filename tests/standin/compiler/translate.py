"""Compiles a CUDA program for the host: `translate.py FOLDER/{quick,optimised}.so DRIVER`.

The prelude supplies most of CUDA C++. Three things have no spelling in C++, and are rewritten
after preprocessing: shared variables, inline PTX, and the list of kernels. The address sanitizer's
instrumentation then makes each load and store call the stand-in, in place of its own library.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

PRELUDE = Path(__file__).parents[1] / "prelude/cuda.h"
LANGUAGE = ["-std=c++17", "-fsigned-char", "-nostdinc", "-Wno-attributes", "-Wno-psabi"]
CHECKS = [
    "-fsanitize=kernel-address,alignment,bool,bounds,float-cast-overflow,integer-divide-by-zero,"
    "return,shift,signed-integer-overflow,unreachable",
    "-fno-sanitize-address-use-after-scope",
    "--param=asan-instrumentation-with-call-threshold=0",
    "--param=asan-stack=0",
    "--param=asan-globals=0",
]
CODE = ["-g1", "-fno-strict-aliasing", "-fno-exceptions", "-fvisibility=hidden", "-fPIC", "-pipe"]
LINK = ["-shared", "-nostdlib", "-Wl,-z,noseparate-code"]

PARENTHESES = r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
SHARED = re.compile(r"(extern\s+)?(?:static\s+)?__shared__\s([^;]*?(\w+)\s*(?:\[[^;]*\])?)\s*;")
ASSEMBLY = re.compile(r'\basm\s*(?:volatile\s*)?\(\s*"([^"]*)"((?:[^;"]|"[^"]*")*)\)\s*;')
KERNEL = re.compile(
    rf"__global__\s+(?:void\s+)?(?:__launch_bounds__\s*({PARENTHESES})\s*)?(?:void\s+)?(\w+)\s*\("
)


def same_lines(match: re.Match[str], text: str) -> str:
    """Keeps the lines that follow a replacement where error messages expect them."""
    return text.replace("\n", " ") + "\n" * match[0].count("\n")


def shared_variable(match: re.Match[str]) -> str:
    """`__shared__ T name[N];` becomes a reference into the running block's shared memory."""
    external, declaration, name = match.groups()
    holder = f"standin_{name}"
    if external:
        declaration = re.sub(r"\[\s*\]", "[1]", declaration)
        variable = f"auto* const {name} = standin::dynamic_shared<{holder}>()->{name};"
    else:
        variable = f"auto& {name} = standin::static_shared<{holder}>()->{name};"
    return same_lines(match, f"struct {holder} {{ {declaration}; }}; {variable}")


def instruction(match: re.Match[str]) -> str:
    """`asm("a.b %0, %1;" : "=r"(x) : "r"(y));` becomes `ptx::a_b(x, y);`."""
    name, operands = match[1].strip().removesuffix(";").split(None, 1)
    values = re.findall(rf'"[=+]?\w"\s*({PARENTHESES})', match[2])
    operands = re.sub(r"[][{}]", "", operands)
    arguments = re.sub(r"%(\d+)", lambda number: values[int(number[1])], operands)
    return same_lines(match, f"ptx::{re.sub(r'[.:]+', '_', name)}({arguments});")


def translate(source: str) -> str:
    kernels = {name: bounds for bounds, name in KERNEL.findall(source)}
    source = KERNEL.sub(lambda match: same_lines(match, f"void {match[2]}("), source)
    source = ASSEMBLY.sub(instruction, SHARED.sub(shared_variable, source))
    return source + "".join(
        f'extern "C" [[gnu::visibility("default")]] const standin::Kernel standin_kernel_{name} ='
        f" standin::Entry<{name}>::describe{bounds or '()'};\n"
        for name, bounds in kernels.items()
    )


def compile_program(library: Path, driver: str) -> None:
    options = (library.parent / "options").read_text().splitlines()
    macros = [re.sub("^--define-macro=", "-D", option) for option in options]
    macros = [option for option in macros if option.startswith("-D")]
    target = re.search(r"(?:sm|compute)_(\d+)", " ".join(options))
    macros.append(f"-D__CUDA_ARCH__={target[1] if target else 75}0")
    if any(option.endswith("-fmad=false") for option in options):
        effort = ["-O0" if library.stem == "quick" else "-O1", "-ffp-contract=off"]
    else:
        # As NVRTC would, fuse multiplications with additions.
        effort = ["-O2", "-march=native", "-ffp-contract=fast"]

    def gcc(*arguments: str | Path, text: str = "") -> str:
        command = ["g++", *LANGUAGE, *arguments]
        done = subprocess.run(
            command, input=text, stdout=subprocess.PIPE, encoding="utf-8", cwd=library.parent
        )
        if done.returncode:
            sys.exit(1)
        return done.stdout

    source = translate(gcc("-E", *macros, "-I.", "-include", PRELUDE, "-xc++", "program.cu"))
    draft = library.with_suffix(f".{os.getpid()}")
    inputs = ["-xc++-cpp-output", "-", "-xnone", driver, "-lgcc"]
    gcc(*effort, *CHECKS, *CODE, *LINK, "-o", draft, *inputs, text=source)
    draft.replace(library)


if __name__ == "__main__":
    compile_program(Path(sys.argv[1]), sys.argv[2])
