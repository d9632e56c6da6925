// The interface between a compiled kernel and the stand-in. Both include it.
#pragma once

#define STANDIN_RUNTIME extern "C" __attribute__((visibility("default")))

struct uint3 {
    unsigned x, y, z;
};

namespace standin {

using Size = __SIZE_TYPE__;
using Word = unsigned long long;

struct Parameter {
    Size size, alignment;
};

struct Kernel {
    void (*run)(void** arguments);
    /// Ends with one of size 0.
    const Parameter* parameters;
    unsigned most_threads;
    /// The library that holds the kernel, with its constants.
    const char *image_start, *image_end;
};

/// Where the running thread stands.
struct Place {
    uint3 thread, block, block_size, grid_size;
};

/// Counts along x first.
constexpr uint3 coordinates(Word index, uint3 size) {
    return {unsigned(index % size.x), unsigned(index / size.x % size.y), unsigned(index / size.x / size.y)};
}

}  // namespace standin

STANDIN_RUNTIME standin::Place standin_place;

/// The shared variable that `site` stands for, or the dynamic shared memory if that is null.
STANDIN_RUNTIME void* standin_shared(const void* site, standin::Size size, standin::Size alignment);

/// Waits for the block at the barrier on `line`, and counts the threads that pass `true`.
STANDIN_RUNTIME unsigned standin_sync_block(int line, bool vote);

// Each of these waits for the lanes in `mask`.
STANDIN_RUNTIME void standin_sync_warp(unsigned mask);
STANDIN_RUNTIME standin::Word standin_shuffle(unsigned mask, standin::Word value, unsigned lane);
STANDIN_RUNTIME unsigned standin_ballot(unsigned mask, bool vote);
STANDIN_RUNTIME unsigned standin_warp_sum(unsigned mask, unsigned value);

// These check accesses that the compiler does not instrument.
STANDIN_RUNTIME void standin_check_atomic(const void* address, standin::Size size);
STANDIN_RUNTIME void standin_check_copy(void* to, const void* from, standin::Size size);

STANDIN_RUNTIME __attribute__((noreturn)) void standin_trap();

// Floats of 16 bits, of which `fraction_bits` are the fraction. Narrowing rounds to nearest even.
STANDIN_RUNTIME unsigned short standin_narrow(double value, int fraction_bits);
STANDIN_RUNTIME float standin_widen(unsigned short bits, int fraction_bits);
