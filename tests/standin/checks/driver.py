"""The driver API through ctypes, for scripts that try the stand-in's rules."""

import ctypes
from array import array
from ctypes import byref, c_char_p, c_size_t, c_void_p

library = ctypes.CDLL("libcuda.so.1")
nvrtc = ctypes.CDLL("libnvrtc.so.13")


def call(name, *arguments):
    """Integers go as 64 bits, which serves narrower parameters too."""
    arguments = [c_size_t(value) if isinstance(value, int) else value for value in arguments]
    if result := getattr(library, name)(*arguments):
        text = c_char_p()
        library.cuGetErrorName(result, byref(text))
        raise SystemExit(text.value.decode())


def make(name, *arguments):
    """Calls a function whose first parameter receives a handle or an address."""
    made = c_size_t()
    call(name, byref(made), *arguments)
    return made.value


def start():
    call("cuInit", 0)
    call("cuCtxSetCurrent", make("cuDevicePrimaryCtxRetain", 0))


def stream():
    return make("cuStreamCreate", 1)


def wait(waiter, other):
    event = make("cuEventCreate", 2)
    call("cuEventRecord", event, other)
    call("cuStreamWaitEvent", waiter, event, 0)
    call("cuEventDestroy_v2", event)


def words(address, count, on=0):
    result = array("I", [0] * count)
    call("cuMemcpyDtoHAsync_v2", result.buffer_info()[0], address, 4 * count, on)
    return result.tolist()


def kernel(body, bounds="", target="sm_90"):
    """Compiles statements that see the words `out` and the thread's number `t`."""
    head = f'extern "C" __global__ void {bounds} run(unsigned* out)'
    source = f"{head} {{ unsigned t = threadIdx.x;\n{body} }}".encode()
    options = (c_char_p * 2)(f"--gpu-architecture={target}".encode(), b"--fmad=false")
    program, text = c_void_p(), ctypes.create_string_buffer(1 << 16)
    nvrtc.nvrtcCreateProgram(byref(program), source, None, 0, None, None)
    if nvrtc.nvrtcCompileProgram(program, 2, options):
        nvrtc.nvrtcGetProgramLog(program, text)
        raise SystemExit(text.value.decode())
    nvrtc.nvrtcGetCUBIN(program, text)
    return make("cuModuleGetFunction", make("cuModuleLoadData", text), b"run")


def launch(function, out, threads=64, blocks=1, shared=0, on=0):
    pointer = c_size_t(out)
    arguments = (c_void_p * 1)(ctypes.addressof(pointer))
    call("cuLaunchKernel", function, blocks, 1, 1, threads, 1, 1, shared, on, arguments, 0)


def run(body, **options):
    """The 64 words that a kernel leaves."""
    out = make("cuMemAlloc_v2", 256)
    launch(kernel(body), out, **options)
    return words(out, 64)
