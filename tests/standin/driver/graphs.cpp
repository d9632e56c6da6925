// Entry points for stream capture, graphs and user objects.
#include "graphs.h"

#include <set>
#include <utility>

enum CaptureMode { global_mode, thread_local_mode, relaxed_mode };

static auto& graphs = *new Handles<Graph>{"graph"};
static auto& user_objects = *new Handles<UserObject>{"user object"};
static auto& capturing = *new std::set<Stream*>;
static thread_local int capture_mode = global_mode;

void forbid_capture(Stream& stream, Result result) {
    if (!stream.capture) return;
    stream.capture->is_spoilt = true;
    throw Refusal{result, "the stream is being captured"};
}

void unsafe_during_capture() {
    if (capture_mode != relaxed_mode && !capturing.empty()) forbid_capture(**capturing.begin());
}

EXPORT Result cuThreadExchangeStreamCaptureMode(int* mode) {
    return call([&] {
        require(unsigned(*mode) <= relaxed_mode, ERROR_INVALID_VALUE, "no such mode");
        std::swap(*mode, capture_mode);
    });
}

EXPORT Result cuStreamBeginCapture_v2(void* handle, int mode) {
    return call([&] {
        Stream& stream = stream_at(handle);
        if (mode != global_mode) fault("only the global capture mode is modelled");
        require(stream.kind != Stream::legacy, ERROR_STREAM_CAPTURE_UNSUPPORTED, "it is the legacy stream");
        require(!stream.capture, ERROR_ILLEGAL_STATE, "it is being captured already");
        auto graph = std::make_shared<Graph>();
        stream.capture = graph.get();
        graph->handle = graphs.add(graph);
        capturing.insert(&stream);
    });
}

EXPORT Result cuStreamEndCapture(void* handle, void** made) {
    return call([&] {
        Stream& stream = stream_at(handle);
        require(stream.capture, ERROR_ILLEGAL_STATE, "it is not being captured");
        Graph& graph = *std::exchange(stream.capture, nullptr);
        capturing.erase(&stream);
        *made = graph.is_spoilt ? nullptr : graph.handle;
        if (*made) return;
        graphs.remove(graph.handle);
        throw Refusal{ERROR_STREAM_CAPTURE_INVALIDATED};
    });
}

EXPORT Result cuStreamGetCaptureInfo_v2(void* handle, int* status, std::uint64_t* id, void** graph,
                                        const void** dependencies, std::size_t* count) {
    return call([&] {
        if (id || dependencies || count) fault("a capture's number and nodes are not modelled");
        Graph* capture = stream_at(handle).capture;
        *status = !capture ? 0 : capture->is_spoilt ? 2 : 1;
        if (graph && *status == 1) *graph = capture->handle;
    });
}

/// An executable graph is a copy here.
EXPORT Result cuGraphInstantiateWithFlags(void** made, void* graph, unsigned long long) {
    return call([&] { *made = graphs.add(std::make_shared<Graph>(*graphs.at(graph))); });
}

EXPORT Result cuGraphLaunch(void* handle, void* stream) {
    return call([&] {
        std::shared_ptr<Graph> graph = graphs.at(handle);
        for (auto [what, run] : graph->nodes) stream_at(stream).enqueue(what, run);
        stream_at(stream).enqueue("a graph's end", [graph] {});
    });
}

EXPORT Result cuGraphDestroy(void* handle) {
    return call([&] { graphs.remove(handle); });
}

EXPORT Result cuGraphExecDestroy(void* handle) { return cuGraphDestroy(handle); }

EXPORT Result cuUserObjectCreate(void** made, void* pointer, void (*destroy)(void*), unsigned count,
                                 unsigned flags) {
    return call([&] {
        require(flags == 1, ERROR_INVALID_VALUE, "CU_USER_OBJECT_NO_DESTRUCTOR_SYNC is required");
        if (count != 1) fault("only one reference to a user object is modelled");
        *made = user_objects.add(std::shared_ptr<UserObject>(new UserObject{pointer, destroy}));
    });
}

EXPORT Result cuGraphRetainUserObject(void* graph, void* object, unsigned count, unsigned flags) {
    return call([&] {
        if (count != 1 || flags != 1) fault("only the move of one reference is modelled");
        graphs.at(graph)->objects.push_back(user_objects.at(object));
        user_objects.remove(object);
    });
}
