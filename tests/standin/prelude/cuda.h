// What NVRTC gives a program without any header, in plain C++. It includes no standard header, so
// that a program compiles quickly and cannot lean on one.
#pragma once

#include "runtime.h"

#define __CUDACC__ 1
#define __CUDACC_RTC__ 1
#define __host__
#define __device__
#define __constant__
#define __grid_constant__
#define __forceinline__ inline
#define __noinline__
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_assume(condition) ((condition) ? void() : __builtin_unreachable())

/// For functions whose accesses are the stand-in's own, or are checked by hand.
#define STANDIN_UNCHECKED __attribute__((no_sanitize("kernel-address", "undefined")))

#define threadIdx standin_place.thread
#define blockIdx standin_place.block
#define blockDim standin_place.block_size
#define gridDim standin_place.grid_size
constexpr int warpSize = 32;

using size_t = __SIZE_TYPE__;
using ptrdiff_t = __PTRDIFF_TYPE__;

// The linker's names for both ends of this library.
extern "C" [[gnu::visibility("hidden")]] const char __ehdr_start[], _end[];

namespace standin {

template <class To, class From>
constexpr To bits_as(From value) {
    return __builtin_bit_cast(To, value);
}

/// Keeps a parameter out of template argument deduction.
template <class T>
struct Same {
    using Type = T;
};

template <class Holder>
Holder* static_shared() {
    static char site;
    return static_cast<Holder*>(standin_shared(&site, sizeof(Holder), alignof(Holder)));
}

template <class Holder>
Holder* dynamic_shared() {
    return static_cast<Holder*>(standin_shared(nullptr, 0, alignof(Holder)));
}

template <Size... positions>
struct Positions {};

/// Lets the driver call a kernel whose type it does not know.
template <auto kernel>
struct Entry;

template <class... Types, void (*kernel)(Types...)>
struct Entry<kernel> {
    static constexpr Parameter parameters[] = {{sizeof(Types), alignof(Types)}..., {0, 0}};

    template <Size... positions>
    STANDIN_UNCHECKED static void unpack(void** arguments, Positions<positions...>) {
        kernel(*static_cast<Types*>(arguments[positions])...);
    }

    static void run(void** arguments) {
        unpack(arguments, Positions<__integer_pack(sizeof...(Types))...>());
    }

    /// Takes the arguments of `__launch_bounds__`.
    static constexpr Kernel describe(unsigned most_threads = ~0u, unsigned = 0) {
        return {run, parameters, most_threads, __ehdr_start, _end};
    }
};

}  // namespace standin

inline void __trap() { standin_trap(); }

#include "arithmetic.h"
#include "memory.h"
#include "ptx.h"
#include "threads.h"
