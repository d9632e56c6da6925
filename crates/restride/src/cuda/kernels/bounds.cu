// The least and the greatest entry of a table.

struct Arguments {
    const Entry* entries;
    u64 count;
    i64* bounds;
};

DEVICE i64 lesser(i64 a, i64 b) { return a < b ? a : b; }
DEVICE i64 greater(i64 a, i64 b) { return a > b ? a : b; }

DEVICE void body(const Arguments& arguments) {
    __shared__ i64 lows[THREADS];
    __shared__ i64 highs[THREADS];
    i64 low = __ldg(arguments.entries), high = low;
#pragma unroll 4
    for (u64 at = grid_thread<u64>(); at < arguments.count; at += grid_threads<u64>()) {
        i64 entry = __ldg(arguments.entries + at);
        low = lesser(low, entry);
        high = greater(high, entry);
    }
    for (u32 half = THREADS / 2; half > 0; half /= 2) {
        if (threadIdx.x >= half && threadIdx.x < 2 * half) {
            lows[threadIdx.x] = low;
            highs[threadIdx.x] = high;
        }
        __syncthreads();
        if (threadIdx.x < half) {
            low = lesser(low, lows[threadIdx.x + half]);
            high = greater(high, highs[threadIdx.x + half]);
        }
    }
    if (threadIdx.x == 0) {
        atomicMin(arguments.bounds, low);
        atomicMax(arguments.bounds + 1, high);
    }
}
