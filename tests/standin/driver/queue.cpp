#include "queue.h"

#include <set>

#include "graphs.h"
#include "heap.h"

/// The driver also blocks a launch once about this many are waiting.
constexpr std::size_t queue_depth = 1024;

static std::uint64_t host_clock = 0;
static std::shared_ptr<Ticket>& running_ticket = *new std::shared_ptr<Ticket>;
static std::set<Stream*>& busy_streams = *new std::set<Stream*>;

const std::shared_ptr<Ticket>& running() { return running_ticket; }

bool Ticket::follows(const Ticket& earlier) const {
    auto seen = behind.find(earlier.stream);
    return earlier.finished < issued ||
           (seen != behind.end() && seen->second >= earlier.behind.at(earlier.stream));
}

void Stream::wait_for(const Progress& progress) {
    for (auto [stream, count] : progress) issued[stream] = std::max(issued[stream], count);
}

const Progress& Stream::now() {
    forbid_capture(*this);
    for (Stream* other : busy_streams) {
        bool tied = (kind == legacy && other->kind == blocking) ||
                    (kind == blocking && other->kind == legacy);
        if (tied && &other->device == &device) wait_for(other->waiting.back().ticket->behind);
    }
    // What has finished is ordered by the host's clock from here on.
    std::erase_if(issued, [](auto& entry) { return entry.first->done >= entry.second; });
    return issued;
}

void Stream::enqueue(std::string what, std::function<void()> run, Haste haste) {
    if (capture) return void(capture->nodes.emplace_back(what, run));
    if (waiting.size() == queue_depth) finish(Progress(waiting.front().ticket->behind));
    now();
    issued[this] = done + waiting.size() + 1;
    auto ticket = std::make_shared<Ticket>(Ticket{std::move(what), this, issued, ++host_clock});
    waiting.push_back({ticket, std::move(run), haste});
    busy_streams.insert(this);
}

bool finished(const Progress& progress) {
    for (auto [stream, count] : progress) {
        if (stream->done < count) return false;
    }
    return true;
}

static void run_until(Stream& stream, std::uint64_t count) {
    while (stream.done < count) {
        Stream::Work work = std::move(stream.waiting.front());
        stream.waiting.pop_front();
        for (auto [other, needed] : work.ticket->behind) {
            if (other != &stream) run_until(*other, needed);
        }
        running_ticket = work.ticket;
        work.run();
        check_order_of_accesses();
        work.ticket->finished = ++host_clock;
        ++stream.done;
    }
    if (stream.waiting.empty()) busy_streams.erase(&stream);
}

static bool can_hurry(const Stream& stream) {
    if (stream.waiting.empty() || stream.waiting.front().haste != Stream::when_possible) return false;
    for (auto [other, needed] : stream.waiting.front().ticket->behind) {
        if (other != &stream && other->done < needed) return false;
    }
    return true;
}

void finish(const Progress& progress) {
    for (Stream* stream : std::set(busy_streams)) {
        while (can_hurry(*stream)) run_until(*stream, stream->done + 1);
    }
    if (finished(progress)) return;
    expose_device_memory(Exposure::to_the_device);
    for (auto [stream, count] : progress) run_until(*stream, count);
    expose_device_memory(Exposure::to_nobody);
}

void finish_all(const Device& device) {
    Progress all;
    for (Stream* stream : busy_streams) {
        if (&stream->device == &device) all[stream] = stream->done + stream->waiting.size();
    }
    finish(all);
}
