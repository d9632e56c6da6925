// The scheduler. A warp runs as far as it can before the next one starts, and so does a lane within
// it, which is the worst that a kernel may meet. Both orders change at each barrier.
#include "block.h"

#include <utility>

#include "../driver/heap.h"
#include "access.h"
#include "fiber.h"
#include "shared.h"

namespace {

enum class Meeting { sync, shuffle, ballot, sum };

struct Thread {
    enum State { ready, at_warp, at_barrier, exited } state;
    bool started = false;
    Resumption resumption;
    uint3 index;
    /// What it brings to a meeting of its warp or to a barrier.
    Meeting meeting;
    unsigned mask;
    int line;
    standin::Word value;
    /// The lanes that came to its last meeting.
    unsigned present;
};

Thread threads[limits::block_threads];
Thread* thread;
Resumption scheduler;
const standin::Kernel* block_kernel;
const Launch* block_launch;
/// What each lane of the running warp brought to its last meeting.
standin::Word offered[32];
/// How many threads voted at the last barrier.
unsigned votes;
/// Counts the stretches between barriers.
unsigned stretch;

void give_way(Thread::State state) {
    thread->state = state;
    switch_to(scheduler, thread->resumption);
}

/// A fiber serves the same thread of every block.
void thread_body() {
    while (true) {
        block_kernel->run(block_launch->arguments);
        give_way(Thread::exited);
    }
}

void resume(Thread& next) {
    thread = &next;
    standin_place.thread = next.index;
    if (std::exchange(next.started, true)) {
        switch_to(next.resumption, scheduler);
    } else {
        start_fiber(running_thread(), thread_body, scheduler);
    }
}

/// Lets the lanes that `host` waits for go on, if all have come. Lanes that exited are excused.
bool hold_meeting(Thread* lanes, unsigned count, const Thread& host) {
    unsigned present = 0;
    for (unsigned lane = 0; lane < count; ++lane) {
        const Thread& guest = lanes[lane];
        if (!(host.mask >> lane & 1) || guest.state == Thread::exited) continue;
        if (guest.state != Thread::at_warp || guest.mask != host.mask || guest.meeting != host.meeting) {
            return false;
        }
        present |= 1u << lane;
    }
    if (host.meeting == Meeting::sync) order_shared_accesses_in_warp((lanes - threads) / 32);
    for (unsigned lane = 0; lane < count; ++lane) {
        if (!(present >> lane & 1)) continue;
        offered[lane] = lanes[lane].value;
        lanes[lane].present = present;
        lanes[lane].state = Thread::ready;
    }
    return true;
}

/// Returns when each lane has exited or reached a barrier.
void run_warp(Thread* lanes, unsigned count) {
    for (bool progress = true; progress;) {
        for (unsigned turn = 0; turn < count; ++turn) {
            Thread& lane = lanes[stretch & 1 ? count - 1 - turn : turn];
            if (lane.state == Thread::ready) resume(lane);
        }
        progress = false;
        Thread* stuck = nullptr;
        for (Thread* lane = lanes; lane < lanes + count; ++lane) {
            if (lane->state != Thread::at_warp) continue;
            if (hold_meeting(lanes, count, *lane)) progress = true;
            else stuck = lane;
        }
        if (stuck && !progress) {
            standin_place.thread = stuck->index;
            thread_fault("a warp operation waits for lanes that never come");
        }
    }
}

/// False if all threads have exited.
bool pass_barrier(unsigned count) {
    const Thread* first = nullptr;
    votes = 0;
    for (Thread* other = threads; other < threads + count; ++other) {
        if (other->state == Thread::exited) continue;
        if (!first) first = other;
        if (other->line != first->line) {
            thread_fault("threads wait at different barriers, on lines " +
                         std::to_string(first->line) + " and " + std::to_string(other->line));
        }
        votes += other->value;
        other->state = Thread::ready;
    }
    order_shared_accesses_in_block();
    return first;
}

void meet(Meeting meeting, unsigned mask, standin::Word value) {
    if (!(mask >> running_thread() % 32 & 1)) thread_fault("a lane is not in its own mask");
    thread->meeting = meeting;
    thread->mask = mask;
    thread->value = value;
    give_way(Thread::at_warp);
}

}  // namespace

standin::Place standin_place;

unsigned running_thread() { return thread - threads; }

void thread_fault(const std::string& message) {
    auto [index, block, block_size, grid_size] = standin_place;
    fault("%s\n    in %s, block (%u, %u, %u), thread (%u, %u, %u)", message.c_str(),
          running()->what.c_str(), block.x, block.y, block.z, index.x, index.y, index.z);
}

void run_block(const standin::Kernel& kernel, const Launch& launch, uint3 index) {
    block_kernel = &kernel;
    block_launch = &launch;
    standin_place = {{}, index, launch.block, launch.grid};
    reset_access_checks(kernel);
    reset_shared_memory(launch);
    unsigned count = launch.threads(), warps = (count + 31) / 32;
    for (unsigned number = 0; number < count; ++number) {
        threads[number].state = Thread::ready;
        threads[number].index = standin::coordinates(number, launch.block);
    }
    stretch = index.x + 3;
    do {
        for (unsigned turn = 0; turn < warps; ++turn) {
            unsigned first = 32 * (stretch & 2 ? warps - 1 - turn : turn);
            run_warp(threads + first, std::min(32u, count - first));
        }
        ++stretch;
    } while (pass_barrier(count));
}

unsigned standin_sync_block(int line, bool vote) {
    thread->line = line;
    thread->value = vote;
    give_way(Thread::at_barrier);
    return votes;
}

void standin_sync_warp(unsigned mask) { meet(Meeting::sync, mask, 0); }

standin::Word standin_shuffle(unsigned mask, standin::Word value, unsigned lane) {
    meet(Meeting::shuffle, mask, value);
    return thread->present >> lane & 1 ? offered[lane] : garbage * 0x0101010101010101u;
}

unsigned standin_ballot(unsigned mask, bool vote) {
    meet(Meeting::ballot, mask, vote);
    unsigned ballot = 0;
    for (unsigned lane = 0; lane < 32; ++lane) ballot |= (offered[lane] & 1) << lane;
    return ballot & thread->present;
}

unsigned standin_warp_sum(unsigned mask, unsigned value) {
    meet(Meeting::sum, mask, value);
    unsigned sum = 0;
    for (unsigned lane = 0; lane < 32; ++lane) sum += thread->present >> lane & 1 ? offered[lane] : 0;
    return sum;
}

void standin_trap() { thread_fault("the kernel traps"); }
