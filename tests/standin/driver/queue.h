// Streams as queues of work that runs only when the host waits for it.
//
// A wait runs just what the awaited work depends on. Work that should have been waited for, and was
// not, has therefore not run. Each piece of work also knows which work is ordered before it, so
// `heap.h` can tell a race from a lucky order.
#pragma once

#include <deque>
#include <functional>
#include <vector>

#include "device.h"

struct Graph;
struct Stream;

/// For each stream, how many of its pieces of work lie behind some point.
using Progress = std::map<Stream*, std::uint64_t>;

/// Where a piece of work stands in the order of all work.
struct Ticket {
    /// Such as "a copy", or a kernel's name.
    std::string what;
    Stream* stream;
    /// This work, and all that its stream has been told to wait for.
    Progress behind;
    /// On the host's clock. Work only runs inside a wait, so the host knows when it has finished.
    std::uint64_t issued, finished = UINT64_MAX;

    bool follows(const Ticket& earlier) const;
};

/// Never freed, since tickets outlive a stream's handle.
struct Stream {
    enum Kind { legacy, blocking, non_blocking };
    /// The worst time to free memory is as soon as the stream's order allows.
    enum Haste { when_awaited, when_possible };
    struct Work {
        std::shared_ptr<Ticket> ticket;
        std::function<void()> run;
        Haste haste;
    };

    Device& device;
    Kind kind;
    Progress issued = {};
    std::uint64_t done = 0;
    std::deque<Work> waiting = {};
    /// Takes the work instead, while the stream is being captured.
    Graph* capture = nullptr;

    /// Makes all later work on this stream wait for `progress`.
    void wait_for(const Progress& progress);
    /// The point after all work so far, under the legacy stream's rules too.
    const Progress& now();
    void enqueue(std::string what, std::function<void()> run, Haste haste = when_awaited);
};

/// The stream that a handle names. It must belong to the current context.
Stream& stream_at(void* handle);

/// The work that is running now.
const std::shared_ptr<Ticket>& running();

bool finished(const Progress& progress);
void finish(const Progress& progress);
void finish_all(const Device& device);
