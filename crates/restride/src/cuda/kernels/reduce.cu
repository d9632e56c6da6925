// One round of a reduction: each thread combines up to FAN elements of a row, and writes one partial
// result. Rounds follow each other until one is left of each row, so the order of additions is fixed.
//
// The source has `rows` rows of `length` elements. Neighbouring threads read neighbours in memory: in
// groups of `lanes` along a row where that is innermost, and else across the rows. Results are packed
// in the order of the threads, from the destination's one address on.

struct Arguments {
    Job job;
    JobWalk walk;
    // `lanes` is zero across the rows. Each row gets `partials` results.
    u64 rows, length, lanes, partials;
    // The bits of the float64 that a mean divides by.
    u64 divisor;
};

// Divides each float of PART bytes in a value. A float32 cannot hold every count.
template <int PART, int N> DEVICE Bytes<N> divided(Bytes<N> bytes, f64 divisor) {
    if constexpr (PART > 0) {
#pragma unroll
        for (int k = 0; k < N / PART; ++k) {
            const Bytes<PART> part = piece_of<PART>(bytes, k);
            if constexpr (PART == 4) set_piece(bytes, k, Codec<f32>::encode(f32(Codec<f32>::decode(part) / divisor)));
            else set_piece(bytes, k, Codec<f64>::encode(Codec<f64>::decode(part) / divisor));
        }
    }
    return bytes;
}

DEVICE void body(const Arguments& arguments) {
    const Job& job = arguments.job;
    const JobWalk& walk = WALK(arguments);
    const Index rows = Index(arguments.rows), length = Index(arguments.length);
    const Index partials = Index(arguments.partials), lanes = arguments.lanes ? Index(arguments.lanes) : 1;
    for (Index thread = grid_thread<Index>(); thread < rows * partials; thread += grid_threads<Index>()) {
        const Index row = arguments.lanes ? thread / partials : thread % rows;
        const Index partial = arguments.lanes ? thread % partials : thread / rows;
        const Index start = partial / lanes * (FAN * lanes) + partial % lanes;
        const auto element = [&](Index column) {
            const Place place = walk.at(row * length + column);
            return work(job, place.at, read_element(job, place));
        };
        const Index left = (length - start - 1) / lanes + 1;
        const int count = left < FAN ? int(left) : FAN;
        Bytes<TARGET_WIDTH> total = element(start);
#pragma unroll 8
        for (int k = 1; k < count; ++k) total = update(element(start + k * lanes), total);
        u8* target = target_at(job, walk.origin()) + u64(thread) * TARGET_WIDTH;
        total = divided<MEAN_PART>(total, number_of<f64>(arguments.divisor));
        store<Global, TARGET_WIDTH, TARGET_ALIGN>(target, total);
    }
}
