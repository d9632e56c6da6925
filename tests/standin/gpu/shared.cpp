#include "shared.h"

#include <cstring>

namespace {

/// Room for the dynamic memory, and then for the variables with gaps between them.
constexpr std::size_t variables_start = 256 << 10, arena_bytes = 384 << 10, gap = 256;
/// Dynamic memory starts here, on as few bytes as CUDA aligns it to.
constexpr std::size_t dynamic_start = gap + 16;

/// A thread's number, or one of these where several have read a byte since it was last ordered.
enum Who : std::uint16_t { several_of_warp_0 = limits::block_threads, several_warps = 0xffff };

struct Stamp {
    std::uint32_t time;
    std::uint16_t who;
};

struct Variable {
    const void* site;
    std::size_t start, size;
};

alignas(4096) unsigned char arena[arena_bytes];
Stamp last_write[arena_bytes], last_read[arena_bytes];
/// The first is the dynamic memory.
auto& variables = *new std::vector<Variable>;
std::size_t room_for_variables;

/// Time moves on at each barrier, so stamps of earlier blocks need no clearing.
std::uint32_t now = 0, block_ordered_at = 0, warp_ordered_at[32];

unsigned warp_of(unsigned who) { return who < several_of_warp_0 ? who / 32 : who - several_of_warp_0; }

bool is_ordered(Stamp stamp, unsigned me) {
    return stamp.time < block_ordered_at || stamp.who == me ||
           (warp_of(stamp.who) == me / 32 && stamp.time < warp_ordered_at[me / 32]);
}

void declare(const void* site, std::size_t start, std::size_t size) {
    variables.push_back({site, start, size});
    std::memset(arena + start, garbage, size);
}

}  // namespace

void order_shared_accesses_in_block() { block_ordered_at = ++now; }

void order_shared_accesses_in_warp(unsigned warp) { warp_ordered_at[warp] = ++now; }

void reset_shared_memory(const Launch& launch) {
    bool opted_in = launch.most_dynamic_bytes > limits::shared_bytes;
    std::size_t most = opted_in ? limits::shared_bytes_opted_in : limits::shared_bytes;
    room_for_variables = std::min<std::size_t>(limits::shared_bytes, most - launch.dynamic_bytes);
    variables.clear();
    declare(nullptr, dynamic_start, launch.dynamic_bytes);
    order_shared_accesses_in_block();
}

void* standin_shared(const void* site, std::size_t size, std::size_t alignment) {
    if (!site) return arena + dynamic_start;
    for (const Variable& variable : variables) {
        if (variable.site == site) return arena + variable.start;
    }
    if (size > room_for_variables) thread_fault("the block uses too much shared memory");
    room_for_variables -= size;
    // An odd multiple of the alignment, so that a wider access is misaligned.
    std::size_t end = std::max(variables_start, variables.back().start + variables.back().size);
    std::size_t start = ((end + gap) / alignment | 1) * alignment;
    declare(site, start, size);
    return arena + start;
}

bool is_in_shared_memory(Address address) { return address - Address(arena) < arena_bytes; }

const char* access_shared_memory(Address address, std::size_t size, Use use) {
    std::size_t start = address - Address(arena), end = start + size;
    bool inside = false;
    for (const Variable& variable : variables) {
        inside |= start >= variable.start && end <= variable.start + variable.size;
    }
    if (!inside) return "lies outside every shared variable";

    std::uint16_t me = running_thread();
    for (std::size_t byte = start; byte < end; ++byte) {
        if (!is_ordered(last_write[byte], me)) {
            return "races with another thread's write: a barrier is missing";
        }
        Stamp& read = last_read[byte];
        if (use == Use::write) {
            if (!is_ordered(read, me)) return "races with another thread's read: a barrier is missing";
            last_write[byte] = {now, me};
        } else if (is_ordered(read, me)) {
            read = {now, me};
        } else {
            bool same_warp = warp_of(read.who) == me / 32u;
            read = {now, std::uint16_t(same_warp ? several_of_warp_0 + me / 32 : +several_warps)};
        }
    }
    return nullptr;
}
