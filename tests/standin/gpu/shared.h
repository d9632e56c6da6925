// The running block's shared memory, and who last read and wrote each byte of it.
#pragma once

#include "../driver/heap.h"
#include "block.h"

void reset_shared_memory(const Launch& launch);

bool is_in_shared_memory(Address address);

/// Notes an access by the running thread. Returns what is wrong with it, or null.
const char* access_shared_memory(Address address, std::size_t size, Use use);

// These put all accesses so far before all later ones.
void order_shared_accesses_in_block();
void order_shared_accesses_in_warp(unsigned warp);
