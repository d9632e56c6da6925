// `a[mask]` on either side of a copy: threads follow the mask's bits, so no list of positions is
// made.
//
// A warp takes a block of 512 bits, 32 at a time. The number of set bits before each block is
// stored, so a lane finds its element's rank by counting the bits below its own.

constexpr int WORDS = 16, DEPTH = SOURCE_WIDTH <= 4 ? 16 : 8;

struct Arguments {
    Job job;
    // One digit, whose value is the rank less `first`.
    JobWalk walk;
    const u8* bits;
    const u64* before;
    u64 blocks, first, count;
};

DEVICE void body(const Arguments& arguments) {
    const Job& job = arguments.job;
    const JobWalk& walk = WALK(arguments);
    const u32 lane = threadIdx.x % 32;
    const Index warp = grid_thread<Index>() / 32, warps = grid_threads<Index>() / 32;

    for (Index block = warp; block < Index(arguments.blocks); block += warps) {
        // Ranks below `first` wrap around, and so are out of range too.
        Index passed = Index(__ldg(arguments.before + block)) - Index(arguments.first);
        for (Index word = block * WORDS; word < (block + 1) * WORDS; word += DEPTH) {
            const auto words = load<ReadOnly, 4 * DEPTH, 16>(arguments.bits + 4 * word);
            Index ranks[DEPTH];
            Bytes<SOURCE_WIDTH> held[DEPTH] = {};
            auto place_of = [&](int k) {
                Place place = walk.moved(walk.origin(), 0, ranks[k]);
                place.at[MASK_OFFSET] = (word + k) * 32 + lane;
                return place;
            };
#pragma unroll
            for (int k = 0; k < DEPTH; ++k) {
                u32 bits = words.word[k];
                Index rank = passed + __popc(bits & ((1u << lane) - 1));
                ranks[k] = bits >> lane & 1 ? rank : ~Index(0);
                passed += __popc(bits);
            }
#pragma unroll
            for (int k = 0; k < DEPTH; ++k)
                if (ranks[k] < Index(arguments.count)) held[k] = read_element(job, place_of(k));
#pragma unroll
            for (int k = 0; k < DEPTH; ++k)
                if (ranks[k] < Index(arguments.count))
                    write_elements<1>(job, place_of(k), [&](int, Place&) { return held[k]; });
        }
    }
}
