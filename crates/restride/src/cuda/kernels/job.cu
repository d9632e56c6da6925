// What the families share. The text above, which is written for each kind of job, defines `Job`,
// `JobWalk`, `work`, `update` and the constants.

typedef Offsets<OFFSETS> Place;

DEVICE const u8* source_at(const Job& job, const Place& place) {
    return job.source_base + job.source.at(place.at + SOURCE_OFFSET);
}

DEVICE u8* target_at(const Job& job, const Place& place) {
    return job.target_base + job.target.at(place.at);
}

DEVICE Bytes<SOURCE_WIDTH> read_element(const Job& job, const Place& place) {
    return load<ReadOnly, SOURCE_WIDTH, SOURCE_ALIGN>(source_at(job, place));
}

// Writes N neighbours. `source(lane, place)` gives each one's bytes, and moves `place` to where its
// factors are.
template <int N, class Source>
DEVICE void write_elements(const Job& job, const Place& first, Source source) {
    u8* target = target_at(job, first);
    Bytes<N * TARGET_WIDTH> before = {}, after;
    if constexpr (UPDATES) before = load<Global, N * TARGET_WIDTH, TARGET_ALIGN>(target);
#pragma unroll
    for (int lane = 0; lane < N; ++lane) {
        Place place = first;
        Bytes<SOURCE_WIDTH> bytes = source(lane, place);
        auto value = work(job, place.at, bytes);
        set_piece(after, lane, update(value, piece_of<TARGET_WIDTH>(before, lane)));
    }
    store<Global, N * TARGET_WIDTH, TARGET_ALIGN>(target, after);
}
