// `swapcontext` makes a system call each time, so it only serves to reach a new stack. After that
// the compiler's own jumps do, which save no more than the stack and frame pointers.
#include "fiber.h"

#include <sys/mman.h>
#include <ucontext.h>

#include "../driver/device.h"

constexpr std::size_t stack_bytes = 256 << 10, stack_guard_bytes = 64 << 10;
constexpr std::size_t all_stack_bytes = stack_bytes * limits::block_threads;

static char* const stacks = static_cast<char*>(
    mmap(nullptr, all_stack_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));

bool is_on_a_fiber_stack(Address address) { return address - Address(stacks) < all_stack_bytes; }

[[gnu::noinline]] static void jump(Resumption& to) { __builtin_longjmp(to.registers, 1); }

[[gnu::noinline]] void switch_to(Resumption& to, Resumption& from) {
    if (!__builtin_setjmp(from.registers)) jump(to);
}

[[gnu::noinline]] void start_fiber(unsigned index, void (*body)(), Resumption& from) {
    ucontext_t context;
    getcontext(&context);
    context.uc_link = nullptr;
    context.uc_stack.ss_sp = stacks + index * stack_bytes + stack_guard_bytes;
    // Stacks end at different offsets, or their tops would all share a few cache sets.
    context.uc_stack.ss_size = stack_bytes - stack_guard_bytes - index % 128 * 576;
    if (mprotect(context.uc_stack.ss_sp, stack_bytes - stack_guard_bytes, PROT_READ | PROT_WRITE)) {
        fault("cannot map a stack: %m");
    }
    makecontext(&context, body, 0);
    if (!__builtin_setjmp(from.registers)) setcontext(&context);
}
