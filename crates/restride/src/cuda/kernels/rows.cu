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

DEVICE void body(const Arguments& arguments) {
    const Job& job = arguments.job;
    const JobWalk& walk = WALK(arguments);
    const Index count = Index(arguments.count), stride = Index(gridDim.x) * (THREADS * DEPTH);

    for (Index first = Index(blockIdx.x) * (THREADS * DEPTH) + threadIdx.x; first < count; first += stride) {
        Place places[DEPTH];
        Bytes<LANES * SOURCE_WIDTH> held[DEPTH];
        // Past the end a thread reads the last vector again, so that no branch parts the loads.
#pragma unroll
        for (int k = 0; k < DEPTH; ++k)
            places[k] = walk.at(first + k * THREADS < count ? first + k * THREADS : count - 1);
#pragma unroll
        for (int k = 0; k < DEPTH; ++k) {
            if constexpr (ADJACENT) {
                held[k] = load<ReadOnly, LANES * SOURCE_WIDTH, SOURCE_ALIGN>(source_at(job, places[k]));
            } else {
#pragma unroll
                for (int lane = 0; lane < LANES; ++lane)
                    set_piece(held[k], lane, read_element(job, walk.moved(places[k], 0, lane)));
            }
        }
#pragma unroll
        for (int k = 0; k < DEPTH; ++k) {
            if (first + k * THREADS >= count) break;
            write_elements<LANES>(job, places[k], [&](int lane, Place& place) {
                place = walk.moved(place, 0, lane);
                return piece_of<SOURCE_WIDTH>(held[k], lane);
            });
        }
    }
}
