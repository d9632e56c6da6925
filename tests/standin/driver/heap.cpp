#include "heap.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <utility>

/// What the driver promises, and no more.
constexpr std::size_t allocation_alignment = 256;
/// Larger allocations are left untouched, so that tests can span gigabytes and use a few pages.
constexpr std::size_t most_garbage = 64 << 20;

static const std::size_t page = sysconf(_SC_PAGESIZE);
static auto& allocations = *new std::map<Address, Allocation>;
/// The start and size of everything that has been freed.
static auto& graves = *new std::map<Address, std::size_t>;

static std::size_t round_up(std::size_t size, std::size_t unit) {
    return (size + unit - 1) / unit * unit;
}

static void* first_page(const Allocation& allocation) {
    return reinterpret_cast<void*>(allocation.start / page * page);
}

static std::size_t mapped_bytes(const Allocation& allocation) {
    return round_up(allocation.start % page + allocation.size, page);
}

static void protect(const Allocation& allocation, Exposure exposure) {
    int access = exposure == Exposure::to_the_device ? PROT_READ | PROT_WRITE : PROT_NONE;
    if (mprotect(first_page(allocation), mapped_bytes(allocation), access) != 0) {
        fault("cannot map %zu bytes: %m", allocation.size);
    }
}

static void* reserve(void* address, std::size_t bytes) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address ? MAP_FIXED : 0);
    void* pages = mmap(address, bytes, PROT_NONE, flags, -1, 0);
    if (pages == MAP_FAILED) fault("cannot reserve %zu bytes: %m", bytes);
    return pages;
}

Allocation& allocate(Device& device, Allocation::Kind kind, std::size_t size) {
    bool pinned = kind == Allocation::pinned;
    if (size > device.total_bytes - (pinned ? 0 : device.used_bytes)) {
        throw Refusal{ERROR_OUT_OF_MEMORY};
    }
    if (!pinned) device.used_bytes += size;

    // The end comes as close to the guard page as alignment allows.
    std::size_t inner = round_up(size, page);
    Address end = Address(reserve(nullptr, inner + 2 * page)) + page + inner;
    Address start = end - round_up(size, allocation_alignment);
    Allocation& made = allocations.emplace(start, Allocation{device, kind, start, size}).first->second;
    protect(made, Exposure::to_the_device);
    if (size <= most_garbage) std::memset(reinterpret_cast<void*>(start), garbage, size);
    if (!pinned) protect(made, Exposure::to_nobody);
    return made;
}

void doom(Allocation& allocation) {
    allocation.doomed = true;
    if (allocation.kind != Allocation::pinned) allocation.device.used_bytes -= allocation.size;
}

static void check_order(Allocation& allocation, Use use) {
    Hull hull = std::exchange(allocation.touched[int(use)], Hull{});
    if (hull.end == 0) return;
    const Ticket& now = *running();
    for (auto& earlier : allocation.history) {
        bool conflict = use == Use::write || earlier.use == Use::write;
        if (conflict && hull.meets(earlier.hull) && !now.follows(*earlier.by)) {
            fault("a stream wait is missing: %s and %s use the same memory on different streams",
                  earlier.by->what.c_str(), now.what.c_str());
        }
    }
    // Whatever races with an access that this one hides also races with this one.
    std::erase_if(allocation.history, [&](auto& earlier) {
        bool hidden = use == Use::write || earlier.use == Use::read;
        return hidden && hull.covers(earlier.hull) && now.follows(*earlier.by);
    });
    allocation.history.push_back({running(), use, hull});
}

void check_order_of_accesses() {
    for (auto& [start, allocation] : allocations) {
        check_order(allocation, Use::read);
        check_order(allocation, Use::write);
    }
}

void release(Allocation& allocation) {
    check_order(allocation, Use::write);
    reserve(first_page(allocation), mapped_bytes(allocation));
    graves[allocation.start] = allocation.size;
    allocations.erase(Address(allocation.start));
}

Allocation* allocation_at(Address address, std::size_t bytes) {
    auto after = allocations.upper_bound(address);
    if (after == allocations.begin()) return nullptr;
    Allocation& allocation = std::prev(after)->second;
    return allocation.holds(address, bytes) ? &allocation : nullptr;
}

std::string whereabouts(Address address) {
    auto at = [&](Address start, std::size_t size, const char* what) {
        return "at offset " + std::to_string(std::intptr_t(address - start)) + " of " + what +
               " of " + std::to_string(size) + " bytes";
    };
    for (auto [start, size] : graves) {
        if (address - start < size) return at(start, size, "a freed allocation");
    }
    for (auto& [start, allocation] : allocations) {
        if (address + page - start < allocation.size + 2 * page) {
            return at(start, allocation.size, "an allocation");
        }
    }
    return "far from any allocation";
}

void expose_device_memory(Exposure exposure) {
    for (auto& [start, allocation] : allocations) {
        if (allocation.kind != Allocation::pinned) protect(allocation, exposure);
    }
}
