// Copy, row gather, element gather and scatter: threads follow the destination's order.
//
// A thread writes LANES neighbours of the innermost digit with one store. It reads them with one
// load if they are ADJACENT in the source too, and otherwise one by one, from wherever they are. It
// starts the loads of DEPTH such vectors before it waits for the first.

struct Arguments {
    Job job;
    JobWalk walk;
    u64 count;
};

// Moves N vectors, THREADS apart. There is no branch here, since the compiler would move each load
// down to its store.
template <int N> DEVICE void move(const Job& job, const JobWalk& walk, Index first) {
    Place places[N];
    Bytes<LANES * SOURCE_WIDTH> held[N];
#pragma unroll
    for (int k = 0; k < N; ++k) places[k] = walk.at(first + k * THREADS);
#pragma unroll
    for (int k = 0; k < N; ++k) {
        if constexpr (ADJACENT) {
            held[k] = load<ReadOnly, LANES * SOURCE_WIDTH, SOURCE_ALIGN>(source_at(job, places[k]));
        } else {
#pragma unroll
            for (int lane = 0; lane < LANES; ++lane)
                set_piece(held[k], lane, read_element(job, walk.moved(places[k], 0, lane)));
        }
    }
#pragma unroll
    for (int k = 0; k < N; ++k) {
        write_elements<LANES>(job, places[k], [&](int lane, Place& place) {
            place = walk.moved(place, 0, lane);
            return piece_of<SOURCE_WIDTH>(held[k], lane);
        });
    }
}

DEVICE void body(const Arguments& arguments) {
    const JobWalk& walk = WALK(arguments);
    const Index count = Index(arguments.count);
    Index first = Index(blockIdx.x) * (DEPTH * THREADS) + threadIdx.x;
    for (; first + (DEPTH - 1) * THREADS < count; first += DEPTH * grid_threads<Index>())
        move<DEPTH>(arguments.job, walk, first);
#pragma unroll 1
    for (; first < count; first += THREADS) move<1>(arguments.job, walk, first);
}
