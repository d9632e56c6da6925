// Entry points that copy and set memory.
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "heap.h"

static void* const legacy_stream = nullptr;
static std::uint64_t downloaded_bytes = 0;

/// Lets a test see that data made no trip through the host.
EXPORT std::uint64_t standin_downloaded_bytes() {
    std::lock_guard guard(driver_lock);
    return downloaded_bytes;
}

static bool is_pinned(const void* pointer, std::size_t bytes) {
    Allocation* allocation = allocation_at(Address(pointer), 1);
    if (!allocation) return false;
    require(allocation->kind == Allocation::pinned, ERROR_INVALID_VALUE, "not a host pointer");
    require(allocation->holds(Address(pointer), bytes), ERROR_INVALID_VALUE,
            "the copy runs past the end of the pinned allocation");
    return true;
}

static void require_allocated(Address address, std::size_t bytes) {
    Allocation* allocation = allocation_at(address, bytes);
    if (!allocation || allocation->doomed) {
        fault("a copy or a fill of %zu bytes starts %s", bytes, whereabouts(address).c_str());
    }
}

/// The bytes at `address`, for the running work.
static void* reach(Address address, std::size_t bytes, Use use) {
    Allocation* allocation = allocation_at(address, bytes);
    if (!allocation) fault("%s ran after its memory was freed", running()->what.c_str());
    allocation->touch(address, bytes, use);
    return reinterpret_cast<void*>(address);
}

static void copy(Stream& stream, Address to, Address from, std::size_t bytes) {
    if (bytes == 0) return;
    require_allocated(to, bytes);
    require_allocated(from, bytes);
    if (Hull{to, to + bytes}.meets({from, from + bytes})) fault("a copy overlaps itself");
    stream.enqueue("a copy", [=] {
        std::memcpy(reach(to, bytes, Use::write), reach(from, bytes, Use::read), bytes);
    });
}

/// Pinned memory is read when the stream gets there. Other memory is staged at once.
static void upload(Stream& stream, Address to, const char* from, std::size_t bytes) {
    if (bytes == 0 || is_pinned(from, bytes)) return copy(stream, to, Address(from), bytes);
    require_allocated(to, bytes);
    stream.enqueue("an upload", [=, staged = std::string(from, bytes)] {
        std::memcpy(reach(to, bytes, Use::write), staged.data(), bytes);
    });
}

/// Pinned memory is written when the stream gets there. For other memory the host waits.
static void download(Stream& stream, char* to, Address from, std::size_t bytes) {
    downloaded_bytes += bytes;
    if (bytes == 0 || is_pinned(to, bytes)) return copy(stream, Address(to), from, bytes);
    require_allocated(from, bytes);
    stream.enqueue("a download", [=] { std::memcpy(to, reach(from, bytes, Use::read), bytes); });
    finish(stream.now());
}

EXPORT Result cuMemcpyHtoDAsync_v2(Address to, const char* from, std::size_t bytes, void* stream) {
    return call([&] { upload(stream_at(stream), to, from, bytes); });
}

EXPORT Result cuMemcpyDtoHAsync_v2(char* to, Address from, std::size_t bytes, void* stream) {
    return call([&] { download(stream_at(stream), to, from, bytes); });
}

EXPORT Result cuMemcpyDtoDAsync_v2(Address to, Address from, std::size_t bytes, void* stream) {
    return call([&] { copy(stream_at(stream), to, from, bytes); });
}

/// From pageable memory this returns once the bytes are staged, and they may arrive later.
EXPORT Result cuMemcpyHtoD_v2(Address to, const char* from, std::size_t bytes) {
    return call([&] {
        Stream& stream = stream_at(legacy_stream);
        finish(stream.now());
        upload(stream, to, from, bytes);
        if (is_pinned(from, bytes)) finish(stream.now());
    });
}

EXPORT Result cuMemcpyDtoH_v2(char* to, Address from, std::size_t bytes) {
    return call([&] {
        download(stream_at(legacy_stream), to, from, bytes);
        finish(stream_at(legacy_stream).now());
    });
}

/// Whole pages of zeros are given back to the system, so that a huge array of them stays sparse.
static void fill(char* to, std::uint8_t value, std::size_t bytes) {
    std::size_t page = sysconf(_SC_PAGESIZE), head = std::min(-Address(to) % page, bytes);
    std::size_t middle = (bytes - head) / page * page;
    if (value != 0 || madvise(to + head, middle, MADV_DONTNEED) != 0) middle = 0;
    std::memset(to, value, head);
    std::memset(to + head + middle, value, bytes - head - middle);
}

EXPORT Result cuMemsetD8Async(Address to, std::uint8_t value, std::size_t bytes, void* handle) {
    return call([&] {
        Stream& stream = stream_at(handle);
        if (bytes == 0) return;
        require_allocated(to, bytes);
        stream.enqueue("a fill", [=] {
            fill(static_cast<char*>(reach(to, bytes, Use::write)), value, bytes);
        });
    });
}
