// Fibers: each thread of a block has a stack of its own, and runs until it gives way.
#pragma once

#include "../driver/api.h"

/// Where a fiber, or the scheduler, stopped.
struct Resumption {
    void* registers[5];
};

/// Stops the caller at `from`, and carries on at `to`.
void switch_to(Resumption& to, Resumption& from);

/// Stops the caller at `from`, and calls `body`, which must never return, on stack number `index`.
void start_fiber(unsigned index, void (*body)(), Resumption& from);

bool is_on_a_fiber_stack(Address address);
