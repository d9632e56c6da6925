// Entry points for streams and events.
#include "graphs.h"

struct Event {
    Device& device;
    Progress captured = {};
};

static auto& streams = *new Handles<Stream*>{"stream"};
static auto& events = *new Handles<Event>{"event"};

static Stream& any_stream_at(void* handle) {
    constexpr Address per_thread = 2;
    if (Address(handle) > per_thread) return **streams.at(handle);

    static auto& defaults = *new std::map<std::pair<Device*, pthread_t>, Stream*>;
    Device& device = current_device();
    bool own = Address(handle) == per_thread;
    Stream*& stream = defaults[{&device, own ? pthread_self() : pthread_t()}];
    if (!stream) stream = new Stream{device, own ? Stream::blocking : Stream::legacy};
    return *stream;
}

Stream& stream_at(void* handle) {
    Stream& stream = any_stream_at(handle);
    require(&stream.device == &current_device(), ERROR_INVALID_HANDLE,
            "the stream belongs to another context");
    return stream;
}

/// Says "not yet" for as long as it can without starving a loop that polls.
static void query(const Progress& progress) {
    constexpr int patience = 64;
    static thread_local int refusals = 0;
    unsafe_during_capture();
    if (finished(progress)) return;
    if (++refusals % patience != 0) throw Refusal{ERROR_NOT_READY};
    finish(progress);
}

EXPORT Result cuStreamCreate(void** handle, unsigned flags) {
    return call([&] {
        require(flags <= 1, ERROR_INVALID_VALUE, "unknown flags");
        auto* stream = new Stream{current_device(), flags ? Stream::non_blocking : Stream::blocking};
        *handle = streams.add(std::make_shared<Stream*>(stream));
    });
}

EXPORT Result cuStreamDestroy_v2(void* handle) {
    return call([&] { streams.remove(handle); });
}

EXPORT Result cuStreamGetCtx(void* handle, Device** context) {
    return call([&] { *context = &any_stream_at(handle).device; });
}

EXPORT Result cuStreamSynchronize(void* handle) {
    return call([&] {
        unsafe_during_capture();
        finish(any_stream_at(handle).now());
    });
}

EXPORT Result cuStreamQuery(void* handle) {
    return call([&] { query(any_stream_at(handle).now()); });
}

EXPORT Result cuStreamWaitEvent(void* stream, void* event, unsigned flags) {
    return call([&] {
        require(flags == 0, ERROR_INVALID_VALUE, "flags are only for stream capture");
        forbid_capture(any_stream_at(stream), ERROR_STREAM_CAPTURE_ISOLATION);
        if (setting("STANDIN_IGNORE_WAITS", false)) return;
        any_stream_at(stream).wait_for(events.at(event)->captured);
        // The wait is work too, which the legacy stream's rules pass on to other streams.
        any_stream_at(stream).enqueue("a wait", [] {}, Stream::when_possible);
    });
}

EXPORT Result cuEventCreate(void** handle, unsigned flags) {
    return call([&] {
        require(flags <= 3, ERROR_INVALID_VALUE, "unknown flags");
        *handle = events.add(std::make_shared<Event>(Event{current_device()}));
    });
}

EXPORT Result cuEventDestroy_v2(void* handle) {
    return call([&] { events.remove(handle); });
}

EXPORT Result cuEventRecord(void* handle, void* stream) {
    return call([&] {
        Event& event = *events.at(handle);
        require(&event.device == &any_stream_at(stream).device, ERROR_INVALID_HANDLE,
                "the event and the stream belong to different contexts");
        event.captured = any_stream_at(stream).now();
    });
}

EXPORT Result cuEventSynchronize(void* handle) {
    return call([&] {
        unsafe_during_capture();
        finish(events.at(handle)->captured);
    });
}

EXPORT Result cuEventQuery(void* handle) {
    return call([&] { query(events.at(handle)->captured); });
}
