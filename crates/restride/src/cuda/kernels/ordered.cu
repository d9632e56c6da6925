// Writing through indices that may repeat, with the result of going in row-major order.
//
// The outer digits, which can repeat, number the *points*; each has a row of `row` elements. The
// host may first MARK the points' places in a bitmap, to learn whether any does repeat. If so it
// LISTs them and sorts the list, and then one thread WRITEs all that lands on one element.

enum Phase { MARK, LIST, WRITE };

struct Point { u64 offset, number; };

struct Arguments {
    Job job;
    JobWalk walk;
    u64 points, row, phase;
    Point* list;
    // A word that is set on a repeat, and then a bit for each `granule` bytes of the destination.
    u32* marks;
    u64 granule;
};

DEVICE void body(const Arguments& arguments) {
    const Job& job = arguments.job;
    const JobWalk& walk = WALK(arguments);
    const Index points = Index(arguments.points), row = Index(arguments.row);
    const Index first = grid_thread<Index>(), stride = grid_threads<Index>();
    Point* list = arguments.list;

    if (arguments.phase != WRITE) {
        for (Index point = first; point < points; point += stride) {
            Index offset = job.target.at(walk.at(point * row).at);
            if (arguments.phase == LIST) {
                list[point] = {offset, point};
                continue;
            }
            Index mark = offset / Index(arguments.granule);
            u32 bit = 1u << mark % 32;
            if (atomicOr(arguments.marks + 1 + mark / 32, bit) & bit) atomicOr(arguments.marks, 1u);
        }
        return;
    }

    for (Index position = first; position < points * row; position += stride) {
        Index at = position / row;
        const Index column = position - at * row;
        const u64 offset = list[at].offset;
        // An update starts from the first point of those alike. A copy needs only the last.
        if (UPDATES ? at > 0 && list[at - 1].offset == offset
                    : at + 1 < points && list[at + 1].offset == offset)
            continue;
        u8* target = target_at(job, walk.at(Index(list[at].number) * row + column));
        Bytes<TARGET_WIDTH> value = {};
        if constexpr (UPDATES) value = load<Global, TARGET_WIDTH, TARGET_ALIGN>(target);
        for (; at < points && list[at].offset == offset; ++at) {
            Place place = walk.at(Index(list[at].number) * row + column);
            value = update(work(job, place.at, read_element(job, place)), value);
        }
        store<Global, TARGET_WIDTH, TARGET_ALIGN>(target, value);
    }
}
