// Writing through indices that may repeat, where no sort is needed for the result of row-major order.
//
// As in `ordered.cu`, each *point* has a row of `row` elements. An assignment needs only the LAST point
// at each place. Integers add in any order: by an ATOMIC addition where the hardware has one for their
// type, and else into SUMS. For those two, each element is a point.

enum Merge { LAST, ATOMIC, SUMS };
enum Phase { COLLECT, WRITE };

// The key is a point's offset plus one, or zero while the slot is free.
struct Slot { u64 key, value; };

struct Arguments {
    Job job;
    JobWalk walk;
    u64 points, row, phase;
    // A hash table of 2^bits slots, of which some stay free.
    Slot* table;
    u64 bits;
};

// The slot of an offset. While points are collected, it takes a free one if there is none.
template <bool TAKES> DEVICE Slot& slot_of(const Arguments& arguments, u64 offset) {
    const u64 key = offset + 1, mask = (1ull << arguments.bits) - 1;
    for (u64 at = key * 0x9e3779b97f4a7c15ull >> (64 - arguments.bits);; at = (at + 1) & mask) {
        Slot& slot = arguments.table[at];
        const u64 found = TAKES ? atomicCAS(&slot.key, 0ull, key) : slot.key;
        if (found == key || found == 0) return slot;
    }
}

template <int N> DEVICE u64 as_number(Bytes<N> bytes) {
    if constexpr (N >= 8) return u64(bytes.word[1]) << 32 | bytes.word[0];
    else return bytes.word[0];
}

// It is a template so that the branches for other kinds of merge are not compiled.
template <int KIND, int WIDTH> DEVICE void merge(const Arguments& arguments) {
    const Job& job = arguments.job;
    const JobWalk& walk = WALK(arguments);
    const Index points = Index(arguments.points), row = Index(arguments.row);
    const Index first = grid_thread<Index>(), stride = grid_threads<Index>();

    if (arguments.phase == COLLECT) {
        for (Index point = first; point < points; point += stride) {
            const Place place = walk.at(point * row);
            const u64 offset = job.target.at(place.at);
            if constexpr (KIND == LAST) {
                atomicMax(&slot_of<true>(arguments, offset).value, u64(point));
            } else {
                const u64 value = as_number(work(job, place.at, read_element(job, place)));
                u8* target = job.target_base + offset;
                if constexpr (KIND == SUMS) atomicAdd(&slot_of<true>(arguments, offset).value, value);
                else if constexpr (WIDTH == 8) atomicAdd(reinterpret_cast<u64*>(target), value);
                else atomicAdd(reinterpret_cast<u32*>(target), u32(value));
            }
        }
    } else if constexpr (KIND == LAST) {
        for (Index position = first; position < points * row; position += stride) {
            const Index point = position / row;
            if (slot_of<false>(arguments, job.target.at(walk.at(point * row).at)).value != point) continue;
            const Place place = walk.at(position);
            write_elements<1>(job, place, [&](int, Place&) { return read_element(job, place); });
        }
    } else if constexpr (KIND == SUMS) {
        for (u64 at = grid_thread<u64>(); at >> arguments.bits == 0; at += grid_threads<u64>()) {
            const Slot slot = arguments.table[at];
            if (slot.key == 0) continue;
            u8* target = job.target_base + (slot.key - 1);
            const Bytes<WIDTH> sum = piece_of<WIDTH>(Bytes<8>{{u32(slot.value), u32(slot.value >> 32)}}, 0);
            store<Global, WIDTH, TARGET_ALIGN>(target, update(sum, load<Global, WIDTH, TARGET_ALIGN>(target)));
        }
    }
}

DEVICE void body(const Arguments& arguments) { merge<MERGE, TARGET_WIDTH>(arguments); }
