// Graphs that are captured from one stream. Forks to other streams are not modelled.
#pragma once

#include "queue.h"

/// Calls its destructor once the last graph and launch that use it are gone.
struct UserObject {
    void* pointer;
    void (*destroy)(void*);
    ~UserObject() { destroy(pointer); }
};

struct Graph {
    std::vector<std::pair<std::string, std::function<void()>>> nodes;
    std::vector<std::shared_ptr<UserObject>> objects;
    bool is_spoilt = false;
    void* handle = nullptr;
};

/// Refuses a call on a stream that is being captured, and spoils the capture.
void forbid_capture(Stream& stream, Result result = ERROR_STREAM_CAPTURE_UNSUPPORTED);

/// For a call that may wait or touch an allocator. Unless the thread's mode is relaxed, it is refused
/// while any stream is being captured, and spoils that capture.
void unsafe_during_capture();
