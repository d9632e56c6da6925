// Device and pinned memory: where each allocation lies, and which work has touched it.
//
// Every allocation has pages of its own between guard pages, and no address is used twice. Device
// pages are mapped only while the device runs, so the host cannot read them.
#pragma once

#include "queue.h"

enum class Use { read, write };

/// The bytes from the first to the last that some work touched.
struct Hull {
    Address start = UINTPTR_MAX, end = 0;

    bool meets(const Hull& other) const { return start < other.end && other.start < end; }
    bool covers(const Hull& other) const { return start <= other.start && other.end <= end; }
};

struct Allocation {
    enum Kind { plain, stream_ordered, pinned };
    struct Access {
        std::shared_ptr<Ticket> by;
        Use use;
        Hull hull;
    };

    Device& device;
    Kind kind;
    Address start;
    std::size_t size;
    /// The host has asked to free it, though its stream may not have got that far.
    bool doomed = false;
    /// What the running work has read and written so far.
    Hull touched[2] = {};
    std::vector<Access> history = {};

    bool holds(Address address, std::size_t bytes) const {
        return address - start <= size && bytes <= size - (address - start);
    }

    /// Notes an access by the running work.
    void touch(Address address, std::size_t bytes, Use use) {
        Hull& hull = touched[int(use)];
        hull = {std::min(hull.start, address), std::max(hull.end, address + bytes)};
    }
};

Allocation& allocate(Device& device, Allocation::Kind kind, std::size_t size);

/// Gives the room back at once, as a pool can to later work on the same stream.
void doom(Allocation& allocation);

/// Unmaps an allocation. Work that has yet to run and uses it will fault.
void release(Allocation& allocation);

/// The allocation that holds all of these bytes, or null.
Allocation* allocation_at(Address address, std::size_t bytes);

/// Says where an address lies that `allocation_at` does not know.
std::string whereabouts(Address address);

/// Faults if the work that has just run raced with earlier work on another stream.
void check_order_of_accesses();

enum class Exposure { to_nobody, to_the_device };
void expose_device_memory(Exposure exposure);

/// What new memory holds.
constexpr unsigned char garbage = 0xa5;
