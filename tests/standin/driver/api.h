// What every entry point shares: result codes, the lock, and the two ways to fail.
//
// A call that the driver would turn down is *refused*: it returns the driver's code. A mistake that
// hardware might let pass is a *fault*: it ends the process, since callers drop some result codes.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#define EXPORT extern "C" __attribute__((visibility("default")))

#define RESULTS(X)                                                                                 \
    X(SUCCESS, 0, "no error")                                                                      \
    X(ERROR_INVALID_VALUE, 1, "invalid argument")                                                  \
    X(ERROR_OUT_OF_MEMORY, 2, "out of memory")                                                     \
    X(ERROR_NOT_INITIALIZED, 3, "initialization error")                                            \
    X(ERROR_NO_DEVICE, 100, "no CUDA-capable device is detected")                                  \
    X(ERROR_INVALID_DEVICE, 101, "invalid device ordinal")                                         \
    X(ERROR_INVALID_IMAGE, 200, "device kernel image is invalid")                                  \
    X(ERROR_INVALID_CONTEXT, 201, "invalid device context")                                        \
    X(ERROR_NO_BINARY_FOR_GPU, 209, "no kernel image is available for execution on the device")    \
    X(ERROR_INVALID_HANDLE, 400, "invalid resource handle")                                        \
    X(ERROR_NOT_FOUND, 500, "named symbol not found")                                              \
    X(ERROR_NOT_READY, 600, "device not ready")                                                    \
    X(ERROR_CONTEXT_IS_DESTROYED, 709, "context is destroyed")                                     \
    X(ERROR_ILLEGAL_STATE, 401, "the operation is not valid in the present state")                 \
    X(ERROR_STREAM_CAPTURE_UNSUPPORTED, 900, "operation not permitted when stream is capturing")   \
    X(ERROR_STREAM_CAPTURE_INVALIDATED, 901, "operation failed due to an error during capture")    \
    X(ERROR_STREAM_CAPTURE_ISOLATION, 905, "dependency created on uncaptured work")

enum Result {
#define X(name, code, text) name = code,
    RESULTS(X)
#undef X
};

using Address = std::uintptr_t;

/// Thrown inside an entry point to make it return `result`. A reason goes to stderr.
struct Refusal {
    Result result;
    const char* reason = nullptr;
};

inline void require(bool condition, Result result, const char* reason) {
    if (!condition) throw Refusal{result, reason};
}

[[noreturn, gnu::format(printf, 1, 2)]] void fault(const char* format, ...);

/// A number from the environment.
inline long long setting(const char* name, long long otherwise) {
    const char* text = std::getenv(name);
    return text ? std::atoll(text) : otherwise;
}

/// Held through each entry point, and so whenever the device runs.
inline std::mutex driver_lock;

void require_initialised();
Result refused(const char* function, const Refusal& refusal);

template <class Body>
Result call(Body body, const char* function = __builtin_FUNCTION()) {
    std::lock_guard guard(driver_lock);
    try {
        require_initialised();
        body();
        return SUCCESS;
    } catch (const Refusal& refusal) {
        return refused(function, refusal);
    }
}

/// Objects that callers name by handle. No handle is used twice, so a stale one is always noticed.
template <class Object>
class Handles {
public:
    void* add(std::shared_ptr<Object> object) {
        void* handle = reinterpret_cast<void*>(next += 16);
        live[handle] = std::move(object);
        return handle;
    }

    std::shared_ptr<Object> at(void* handle) const {
        auto found = live.find(handle);
        if (found == live.end()) fault("the %s %p does not exist, or no longer", kind, handle);
        return found->second;
    }

    void remove(void* handle) {
        at(handle);
        live.erase(handle);
    }

    const char* kind;
    std::map<void*, std::shared_ptr<Object>> live = {};
    Address next = 0x1000;
};
