// Masks, in the form of `layout/mask.rs`: words of bits, and the number of set bits before each
// block of eight words. One more number, after the last block's, is the count of them all.

enum Phase {
    // From `len` bytes that are each 0 or 1, to words and to each block's own count.
    PACK,
    // From those counts to their running sum, on one block of threads.
    SUM,
    // From the finished mask to a table of its set positions.
    LIST,
};

struct Arguments {
    u64 phase, len;
    u64* words;
    u64* before;
    const u8* bytes;
    Entry* positions;
};

DEVICE u64 pack(const u8* bytes, u64 left) {
    u64 word = 0;
    if (left < 64) {
        for (u32 k = 0; k < left; ++k) word |= u64(__ldg(bytes + k)) << k;
        return word;
    }
#pragma unroll
    for (int k = 0; k < 4; ++k) {
        Bytes<16> flags = load<ReadOnly, 16>(bytes + 16 * k);
        // The product has the four flags side by side in its top byte.
#pragma unroll
        for (int w = 0; w < 4; ++w)
            word |= u64(flags.word[w] * 0x01020408u >> 24) << (16 * k + 4 * w);
    }
    return word;
}

DEVICE void sum(u64* counts, u64 len) {
    __shared__ u64 totals[THREADS];
    const u64 share = (len + THREADS - 1) / THREADS, start = threadIdx.x * share;
    const u64 end = start + share < len ? start + share : len;
    u64 total = 0;
    for (u64 at = start; at < end; ++at) total += counts[at];
    totals[threadIdx.x] = total;
    __syncthreads();
    u64 before = 0;
    for (u32 other = 0; other < threadIdx.x; ++other) before += totals[other];
    for (u64 at = start; at < end; ++at) {
        u64 own = counts[at];
        counts[at] = before;
        before += own;
    }
}

DEVICE void body(const Arguments& arguments) {
    const u64 words = (arguments.len + 63) / 64;
    if (arguments.phase == SUM) return sum(arguments.before, (words + 7) / 8 + 1);

    for (u64 at = grid_thread<u64>(); at < words; at += grid_threads<u64>()) {
        if (arguments.phase == PACK) {
            u64 word = pack(arguments.bytes + 64 * at, arguments.len - 64 * at);
            arguments.words[at] = word;
            atomicAdd(arguments.before + at / 8, u64(__popcll(word)));
            continue;
        }
        u64 rank = arguments.before[at / 8];
        for (u64 earlier = at / 8 * 8; earlier < at; ++earlier)
            rank += __popcll(arguments.words[earlier]);
        for (u64 word = arguments.words[at]; word != 0; word &= word - 1)
            arguments.positions[rank++] = Entry(64 * at + __ffsll(word) - 1);
    }
}
