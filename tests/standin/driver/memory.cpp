// Entry points that allocate, free and describe memory.
#include "graphs.h"
#include "heap.h"

struct Pool {
    Device& device;
};

static auto& pools = *new Handles<Pool>{"pool"};

/// An allocation that the host may still use.
static Allocation& live_allocation(Address address) {
    Allocation* allocation = allocation_at(address, 1);
    // Callers ask about pointers to learn whether they are the host's, so this is no mistake.
    if (!allocation || allocation->doomed) throw Refusal{ERROR_INVALID_VALUE};
    return *allocation;
}

static Allocation& start_freeing(Address address) {
    unsafe_during_capture();
    Allocation* allocation = allocation_at(address, 1);
    if (!allocation || allocation->start != address || allocation->doomed) {
        fault("%#zx is freed twice, or was never allocated", address);
    }
    doom(*allocation);
    return *allocation;
}

static Address allocate_now(Allocation::Kind kind, std::size_t size) {
    unsafe_during_capture();
    require(size > 0, ERROR_INVALID_VALUE, "an allocation of no bytes");
    return allocate(current_device(), kind, size).start;
}

/// Allocating and freeing count as writes, so that every use must be ordered between them.
static void touch_all(Address start) {
    Allocation* allocation = allocation_at(start, 1);
    if (!allocation) fault("a stream wait is missing: memory is freed before it is allocated");
    allocation->touch(start, allocation->size, Use::write);
}

static Address allocate_on(Stream& stream, Device& device, std::size_t size) {
    if (size == 0) return 0;
    if (stream.capture) fault("a graph's own allocations are not modelled");
    unsafe_during_capture();
    Address start = allocate(device, Allocation::stream_ordered, size).start;
    stream.enqueue("an allocation", [=] { touch_all(start); });
    return start;
}

EXPORT Result cuMemAlloc_v2(Address* address, std::size_t size) {
    return call([&] { *address = allocate_now(Allocation::plain, size); });
}

EXPORT Result cuMemAllocAsync(Address* address, std::size_t size, void* stream) {
    return call([&] { *address = allocate_on(stream_at(stream), current_device(), size); });
}

EXPORT Result cuMemAllocFromPoolAsync(Address* address, std::size_t size, void* pool, void* stream) {
    return call([&] { *address = allocate_on(stream_at(stream), pools.at(pool)->device, size); });
}

EXPORT Result cuMemHostAlloc(Address* address, std::size_t size, unsigned flags) {
    return call([&] {
        require(flags <= 7, ERROR_INVALID_VALUE, "unknown flags");
        *address = allocate_now(Allocation::pinned, size);
    });
}

EXPORT Result cuMemFree_v2(Address address) {
    return call([&] {
        current_device();
        Allocation& allocation = start_freeing(address);
        if (allocation.kind == Allocation::plain) finish_all(allocation.device);
        release(allocation);
    });
}

EXPORT Result cuMemFreeAsync(Address address, void* handle) {
    return call([&] {
        Stream& stream = stream_at(handle);
        if (address == 0) return;
        if (stream.capture) fault("a graph's own frees are not modelled");
        Allocation* allocation = &start_freeing(address);
        auto free = [=] {
            touch_all(address);
            release(*allocation);
        };
        stream.enqueue("a free", free, Stream::when_possible);
    });
}

/// The driver does not promise to wait for copies that use the memory.
EXPORT Result cuMemFreeHost(Address address) {
    return call([&] {
        current_device();
        release(start_freeing(address));
    });
}

EXPORT Result cuMemGetInfo_v2(std::size_t* free, std::size_t* total) {
    return call([&] {
        *total = current_device().total_bytes;
        *free = *total - current_device().used_bytes;
    });
}

EXPORT Result cuMemGetAddressRange_v2(Address* start, std::size_t* size, Address address) {
    return call([&] {
        current_device();
        Allocation* allocation = allocation_at(address, 1);
        if (!allocation || allocation->doomed) throw Refusal{ERROR_NOT_FOUND};
        if (start) *start = allocation->start;
        if (size) *size = allocation->size;
    });
}

EXPORT Result cuPointerGetAttribute(void* value, int attribute, Address address) {
    return call([&] {
        const Allocation& allocation = live_allocation(address);
        auto put = [&](auto answer) { *static_cast<decltype(answer)*>(value) = answer; };
        switch (attribute) {
            // The context. Pools belong to a device, and to none of its contexts.
            case 1: return put(allocation.kind == Allocation::stream_ordered ? nullptr : &allocation.device);
            case 2: return put(allocation.kind == Allocation::pinned ? 1 : 2);  // the memory's type
            case 3: return put(address);                                        // on the device
            case 9: return put(allocation.device.ordinal);
            case 11: return put(allocation.start);
            case 12: return put(allocation.size);
            default: fault("pointer attribute %d is not modelled", attribute);
        }
    });
}

/// The fields of `CUmemPoolProps` that matter here.
struct PoolProperties {
    int allocation_type, handle_types, location_type, ordinal;
};

EXPORT Result cuMemPoolCreate(void** pool, const PoolProperties* properties) {
    return call([&] {
        require(properties->allocation_type == 1 && properties->location_type == 1,
                ERROR_INVALID_VALUE, "a pool must be of pinned memory on a device");
        *pool = pools.add(std::make_shared<Pool>(Pool{device_at(properties->ordinal)}));
    });
}

EXPORT Result cuMemPoolDestroy(void* pool) {
    return call([&] { pools.remove(pool); });
}

// A pool here holds nothing back, so there is nothing to tune or trim.
EXPORT Result cuMemPoolSetAttribute(void* pool, int attribute, void* value) {
    return call([&] {
        pools.at(pool);
        require(attribute >= 1 && attribute <= 4 && value, ERROR_INVALID_VALUE, "no such setting");
    });
}

EXPORT Result cuMemPoolTrimTo(void* pool, std::size_t) {
    return call([&] { pools.at(pool); });
}
