// Entry points for initialisation, devices and contexts. A context's handle is its `Device`.
#include "device.h"

#include <unistd.h>

#include <cstdio>
#include <vector>

#include "queue.h"

static std::vector<Device>& devices = *new std::vector<Device>;
static pid_t initialised_by = 0;
static thread_local Device* contexts[16];
static thread_local int context_depth = 0;

void require_initialised() {
    require(initialised_by != 0, ERROR_NOT_INITIALIZED, "cuInit has not succeeded");
    require(initialised_by == getpid(), ERROR_NOT_INITIALIZED, "CUDA does not survive a fork");
}

Device& device_at(int ordinal) {
    require(std::size_t(ordinal) < devices.size(), ERROR_INVALID_DEVICE, "no such device");
    return devices[ordinal];
}

Device& current_device() {
    require(context_depth > 0, ERROR_INVALID_CONTEXT, "this thread has no current context");
    Device& device = *contexts[context_depth - 1];
    require(device.retained > 0, ERROR_CONTEXT_IS_DESTROYED, "the context was released");
    return device;
}

EXPORT Result cuInit(unsigned flags) {
    std::lock_guard guard(driver_lock);
    if (flags != 0) return ERROR_INVALID_VALUE;
    if (initialised_by) return initialised_by == getpid() ? SUCCESS : ERROR_NOT_INITIALIZED;
    for (int ordinal = 0; ordinal < setting("STANDIN_DEVICES", 1); ++ordinal) {
        devices.push_back({ordinal, int(setting("STANDIN_CAPABILITY", 90)),
                           std::size_t(setting("STANDIN_MEMORY", 16LL << 30))});
    }
    if (devices.empty()) return ERROR_NO_DEVICE;
    initialised_by = getpid();
    return SUCCESS;
}

EXPORT Result cuDriverGetVersion(int* version) {
    *version = setting("STANDIN_DRIVER", 13000);
    return SUCCESS;
}

/// The real NVRTC asks any driver that it finds for private functions, and can do without them.
EXPORT Result cuGetExportTable(const void** table, const void*) {
    *table = nullptr;
    return ERROR_INVALID_VALUE;
}

EXPORT Result cuDeviceGetCount(int* count) {
    return call([&] { *count = devices.size(); });
}

EXPORT Result cuDeviceGet(int* device, int ordinal) {
    return call([&] { *device = device_at(ordinal).ordinal; });
}

EXPORT Result cuDeviceGetName(char* name, int room, int ordinal) {
    return call([&] { std::snprintf(name, room, "stand-in %d", device_at(ordinal).ordinal); });
}

EXPORT Result cuDeviceTotalMem_v2(std::size_t* bytes, int ordinal) {
    return call([&] { *bytes = device_at(ordinal).total_bytes; });
}

static int attribute_of(const Device& device, int attribute) {
    switch (attribute) {
        case 1: case 2: case 3: return limits::block_threads;
        case 4: return limits::block_depth;
        case 5: return limits::grid_width;
        case 6: case 7: return limits::grid_height;
        case 8: return limits::shared_bytes;
        case 10: return 32;  // threads in a warp
        case 16: return limits::multiprocessors;
        case 38: return 50 << 20;  // second-level cache
        case 39: return limits::multiprocessor_threads;
        case 41: return true;      // unified addressing
        case 75: return device.capability / 10;
        case 76: return device.capability % 10;
        case 81: return 228 << 10;  // shared memory on a multiprocessor
        case 97: return limits::shared_bytes_opted_in;
        case 115: return true;  // memory pools
        default: fault("device attribute %d is not modelled", attribute);
    }
}

EXPORT Result cuDeviceGetAttribute(int* value, int attribute, int ordinal) {
    return call([&] { *value = attribute_of(device_at(ordinal), attribute); });
}

EXPORT Result cuDevicePrimaryCtxRetain(Device** context, int ordinal) {
    return call([&] { ++(*context = &device_at(ordinal))->retained; });
}

EXPORT Result cuDevicePrimaryCtxRelease_v2(int ordinal) {
    return call([&] {
        require(device_at(ordinal).retained > 0, ERROR_INVALID_CONTEXT, "it is not retained");
        --device_at(ordinal).retained;
    });
}

static void push_context(Device* context) {
    bool exists = context >= devices.data() && context < devices.data() + devices.size();
    require(exists, ERROR_INVALID_CONTEXT, "no such context");
    if (context_depth == std::ssize(contexts)) fault("contexts are pushed and never popped");
    contexts[context_depth++] = context;
}

EXPORT Result cuCtxPushCurrent_v2(Device* context) {
    return call([&] { push_context(context); });
}

EXPORT Result cuCtxPopCurrent_v2(Device** context) {
    return call([&] {
        require(context_depth > 0, ERROR_INVALID_CONTEXT, "this thread has no current context");
        --context_depth;
        if (context) *context = contexts[context_depth];
    });
}

EXPORT Result cuCtxSetCurrent(Device* context) {
    return call([&] {
        if (context_depth > 0) --context_depth;
        if (context) push_context(context);
    });
}

EXPORT Result cuCtxGetCurrent(Device** context) {
    return call([&] { *context = context_depth ? contexts[context_depth - 1] : nullptr; });
}

EXPORT Result cuCtxGetDevice(int* ordinal) {
    return call([&] { *ordinal = current_device().ordinal; });
}

EXPORT Result cuCtxSynchronize() {
    return call([] { finish_all(current_device()); });
}
