// Runs one block of a kernel.
#pragma once

#include "../driver/api.h"
#include "../prelude/runtime.h"

struct Launch {
    uint3 grid, block;
    unsigned dynamic_bytes;
    /// What the function has opted in to.
    unsigned most_dynamic_bytes;
    void** arguments;

    unsigned threads() const { return block.x * block.y * block.z; }
};

void run_block(const standin::Kernel& kernel, const Launch& launch, uint3 index);

/// The number of the running thread within its block.
unsigned running_thread();

/// Ends the process with a message that names the running kernel, block and thread.
[[noreturn]] void thread_fault(const std::string& message);
