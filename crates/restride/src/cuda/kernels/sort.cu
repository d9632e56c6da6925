// One round of a bitonic sort of the points of `ordered.cu`, by offset and then by number.
//
// Every comparison puts the lesser point first, so the list needs no padding to a power of two.

struct Point { u64 offset, number; };

struct Arguments {
    Point* list;
    u64 count;
    // A point's partner has these bits of its place flipped.
    u64 flipped;
};

DEVICE void body(const Arguments& arguments) {
    for (u64 at = grid_thread<u64>(); at < arguments.count; at += grid_threads<u64>()) {
        u64 partner = at ^ arguments.flipped;
        if (partner < at || partner >= arguments.count) continue;
        Point a = arguments.list[at], b = arguments.list[partner];
        if (a.offset != b.offset ? a.offset > b.offset : a.number > b.number) {
            arguments.list[at] = b;
            arguments.list[partner] = a;
        }
    }
}
