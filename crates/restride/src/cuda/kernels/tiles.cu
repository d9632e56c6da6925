// Transposition and packed tiles: a box of elements goes through shared memory.
//
//     source ──chunks──► shared memory ──elements──► registers ──vectors──► destination
//
// All tiles of a launch are alike, so the host works out once what each thread does in a tile, and
// lists it as *slots* (`plan/slots.rs`). This kernel knows nothing of the tile's shape: a matrix,
// three colour planes and twenty axes of length two run the same code. A thread keeps its slots in
// registers while its block goes from tile to tile, and loads the next tile before it stores this
// one.
//
// A thread has up to LOADS chunks, STORES vectors of LANES elements, and SINGLES elements that are
// left over at the unaligned ends of rows.

struct Arguments {
    Job job;
    JobWalk walk;
    u64 tiles;
    // Rows of one number for each thread.
    const Delta* slots;
    u64 loads, stores, singles;
};

// Reads this thread's number from one row after another.
struct Column {
    const Delta* at;
    DEVICE Delta next() { return __ldg((at += THREADS) - THREADS); }
};

// How far the offsets from FIRST up to END are from the tile's origin.
template <int FIRST, int END> struct Deltas {
    Delta by[END - FIRST];

    DEVICE void read(Column& column) {
#pragma unroll
        for (int k = 0; k < END - FIRST; ++k) by[k] = column.next();
    }

    DEVICE Place from(Place origin) const {
#pragma unroll
        for (int k = FIRST; k < END; ++k) origin.at[k] += Index(by[k - FIRST]);
        return origin;
    }
};

struct LoadSlot {
    Deltas<SOURCE_OFFSET, FACTOR_OFFSET> source;
    u32 shared;

    DEVICE void read(Column& column) {
        source.read(column);
        shared = u32(column.next());
    }

    // `shared` is where the chunk's first word goes. The others' places differ from it by XOR.
    DEVICE void stash(u8* tile, Bytes<CHUNK> bytes) const {
#pragma unroll
        for (int apart = (SOURCE_WIDTH + 3) / 4; apart < CHUNK / 4; apart *= 2) {
            const Bytes<CHUNK> before = bytes;
#pragma unroll
            for (int w = 0; w < CHUNK / 4; ++w)
                bytes.word[w] = shared & 4 * apart ? before.word[w ^ apart] : before.word[w];
        }
        store<Shared, CHUNK>(tile + shared / CHUNK * CHUNK, bytes);
    }
};

template <int N> struct StoreSlot {
    // How many of the elements have factors of their own.
    static constexpr int FACTORED = FACTORS_VARY ? N : 1;

    Deltas<0, SOURCE_OFFSET> target;
    // Where each element is in shared memory, two to a word.
    u32 shared[(N + 1) / 2];
    const Delta* factors;

    DEVICE void read(Column& column) {
        target.read(column);
#pragma unroll
        for (int k = 0; k < (N + 1) / 2; ++k) shared[k] = u32(column.next());
        factors = column.at;
        column.at += FACTORED * (OFFSETS - FACTOR_OFFSET) * THREADS;
    }

    DEVICE void write(const Job& job, const Place& origin, const u8* tile) const {
        write_elements<N>(job, target.from(origin), [&](int lane, Place& place) {
            Column column = {factors + lane % FACTORED * (OFFSETS - FACTOR_OFFSET) * THREADS};
#pragma unroll
            for (int k = FACTOR_OFFSET; k < OFFSETS; ++k) place.at[k] += Index(column.next());
            return load<Shared, SOURCE_WIDTH>(tile + (shared[lane / 2] >> lane % 2 * 16 & 0xffff));
        });
    }
};

// Whether this thread's slot number `k` is among the first `count` of the tile.
DEVICE bool has(int k, u64 count) { return k * THREADS + threadIdx.x < u32(count); }

DEVICE void body(const Arguments& arguments) {
    __shared__ uint4 memory[LOADS * THREADS * CHUNK / 16];
    u8* tile = reinterpret_cast<u8*>(memory);
    const Job& job = arguments.job;
    const JobWalk& walk = WALK(arguments);

    LoadSlot loads[LOADS];
    StoreSlot<LANES> stores[STORES];
    StoreSlot<1> singles[SINGLES > 0 ? SINGLES : 1];
    Column column = {arguments.slots + threadIdx.x};
#pragma unroll
    for (int k = 0; k < LOADS; ++k) loads[k].read(column);
#pragma unroll
    for (int k = 0; k < STORES; ++k) stores[k].read(column);
#pragma unroll
    for (int k = 0; k < SINGLES; ++k) singles[k].read(column);

    Bytes<CHUNK> held[LOADS] = {};
    auto fetch = [&](Index number) {
        Place origin = walk.at(number);
#pragma unroll
        for (int k = 0; k < LOADS; ++k)
            if (has(k, arguments.loads))
                held[k] = load<ReadOnly, CHUNK>(source_at(job, loads[k].source.from(origin)));
        return origin;
    };

    // The grid has no more blocks than there are tiles.
    Place next = fetch(blockIdx.x);
    for (Index number = blockIdx.x; number < Index(arguments.tiles);) {
#pragma unroll
        for (int k = 0; k < LOADS; ++k) loads[k].stash(tile, held[k]);
        __syncthreads();

        const Place origin = next;
        number += gridDim.x;
        if (number < Index(arguments.tiles)) next = fetch(number);
#pragma unroll
        for (int k = 0; k < STORES; ++k)
            if (has(k, arguments.stores)) stores[k].write(job, origin, tile);
#pragma unroll
        for (int k = 0; k < SINGLES; ++k)
            if (has(k, arguments.singles)) singles[k].write(job, origin, tile);
        __syncthreads();
    }
}
