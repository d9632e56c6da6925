// The functions that GCC's sanitizers call: before each access, and on undefined behaviour.
#include "access.h"

#include <dlfcn.h>

#include <cstdio>

#include "../compiler/program.h"
#include "fiber.h"
#include "shared.h"

static Hull kernel_image;
/// The allocations that the running block has used, which are few.
static auto& recent_allocations = *new std::vector<Allocation*>;

void reset_access_checks(const standin::Kernel& kernel) {
    kernel_image = {Address(kernel.image_start), Address(kernel.image_end)};
    recent_allocations.clear();
}

static std::string source_line(const void* code) {
    Dl_info library;
    if (!dladdr(code, &library)) return "an unknown line";
    char offset[32];
    std::snprintf(offset, sizeof offset, " %#zx", Address(code) - 1 - Address(library.dli_fbase));
    std::string line;
    run_command("addr2line --exe " + shell_quoted(library.dli_fname) + offset, line);
    return line.substr(0, line.find('\n'));
}

[[noreturn]] static void bad_access(std::size_t size, Use use, const std::string& problem,
                                    const void* code) {
    thread_fault((use == Use::read ? "a read of " : "a write of ") + std::to_string(size) +
                 " bytes " + problem + "\n    at " + source_line(code));
}

static void check_new_region(Address address, std::size_t size, Use use, const void* code) {
    Allocation* allocation = allocation_at(address, size);
    if (!allocation) bad_access(size, use, "strays, " + whereabouts(address), code);
    if (allocation->kind != Allocation::pinned && &allocation->device != &running()->stream->device) {
        bad_access(size, use, "reaches another device's memory", code);
    }
    recent_allocations.push_back(allocation);
    allocation->touch(address, size, use);
}

static void check_access(const void* pointer, std::size_t size, Use use, const void* code) {
    Address address = Address(pointer);
    if (is_on_a_fiber_stack(address)) return;
    if (is_in_shared_memory(address)) {
        const char* problem = access_shared_memory(address, size, use);
        if (problem) bad_access(size, use, std::string("of shared memory ") + problem, code);
        return;
    }
    for (Allocation* allocation : recent_allocations) {
        if (allocation->holds(address, size)) return allocation->touch(address, size, use);
    }
    bool constant = kernel_image.covers({address, address + size}) ||
                    address - Address(&standin_place) < sizeof standin_place;
    if (!(constant && use == Use::read)) check_new_region(address, size, use, code);
}

#define CALLER __builtin_return_address(0)

#define ACCESS_HOOKS(name, parameters, size)                     \
    EXPORT void __asan_load##name##_noabort parameters {         \
        check_access(address, size, Use::read, CALLER);          \
    }                                                            \
    EXPORT void __asan_store##name##_noabort parameters {        \
        check_access(address, size, Use::write, CALLER);         \
    }
ACCESS_HOOKS(1, (void* address), 1)
ACCESS_HOOKS(2, (void* address), 2)
ACCESS_HOOKS(4, (void* address), 4)
ACCESS_HOOKS(8, (void* address), 8)
ACCESS_HOOKS(16, (void* address), 16)
ACCESS_HOOKS(N, (void* address, std::size_t size), size)

EXPORT void __asan_handle_no_return() {}
EXPORT void __asan_before_dynamic_init(const char*) {}
EXPORT void __asan_after_dynamic_init() {}

void standin_check_atomic(const void* address, std::size_t size) {
    if (Address(address) % size != 0) bad_access(size, Use::write, "is misaligned", CALLER);
    // Within a block, atomics race with plain writes and not with each other, just as reads do.
    bool shared = is_in_shared_memory(Address(address));
    check_access(address, size, shared ? Use::read : Use::write, CALLER);
}

void standin_check_copy(void* to, const void* from, std::size_t size) {
    check_access(from, size, Use::read, CALLER);
    check_access(to, size, Use::write, CALLER);
}

/// Every report of undefined behaviour starts with this.
struct SourceLocation {
    const char* file;
    unsigned line;
};

#define UNDEFINED(name, message)                                                                  \
    EXPORT void __ubsan_handle_##name(SourceLocation* at) {                                       \
        thread_fault(message "\n    at " + std::string(at->file) + ':' + std::to_string(at->line)); \
    }
UNDEFINED(type_mismatch_v1, "an access is misaligned")
UNDEFINED(add_overflow, "a signed sum overflows")
UNDEFINED(sub_overflow, "a signed difference overflows")
UNDEFINED(mul_overflow, "a signed product overflows")
UNDEFINED(negate_overflow, "a negation overflows")
UNDEFINED(divrem_overflow, "a division is by zero, or overflows")
UNDEFINED(shift_out_of_bounds, "a shift is out of range")
UNDEFINED(out_of_bounds, "an index lies outside its array")
UNDEFINED(float_cast_overflow, "a float does not fit the integer that it is cast to")
UNDEFINED(load_invalid_value, "a bool is neither 0 nor 1")
UNDEFINED(missing_return, "a function returns no value")
UNDEFINED(builtin_unreachable, "an assumption is false")
