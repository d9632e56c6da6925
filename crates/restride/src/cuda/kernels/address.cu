// From a position to offsets: `layout/map.rs`, as types.
//
// A *linear offset* is a sum of digits times strides. A map has one for its strides, and one for
// the position in each of its lookups. The maps of a job share their digits, so one `Walk` gives
// the linear offsets of them all.
//
// `Index` is unsigned and wraps, so negative strides need no care. It has 32 bits where the host
// has shown that every position is below 2^31 and every finished offset below 2^32.
//
// Every field has eight bytes, and `program/address.rs` writes them in the order that they are
// declared in.

DEVICE u32 high_product(u32 a, u32 b) { return __umulhi(a, b); }
DEVICE u64 high_product(u64 a, u64 b) { return __umul64hi(a, b); }

template <int K> struct Offsets {
    Index at[K];
};

// `count` values, `step` apart and at most `last`. `magic` and `shift` divide by the count.
template <int K> struct Digit {
    u64 count, magic, shift, step, last, stride[K];
};

// Up to R digits, innermost first.
template <int R, int K> struct Walk {
    u64 rank, start[K];
    Digit<K> digit[R];

    DEVICE Offsets<K> origin() const {
        Offsets<K> offsets;
#pragma unroll
        for (int k = 0; k < K; ++k) offsets.at[k] = Index(start[k]);
        return offsets;
    }

    DEVICE Offsets<K> moved(Offsets<K> offsets, int d, Index by) const {
#pragma unroll
        for (int k = 0; k < K; ++k) offsets.at[k] += by * Index(digit[d].stride[k]);
        return offsets;
    }

    DEVICE Offsets<K> at(Index position) const {
        Offsets<K> offsets = origin();
#pragma unroll
        for (int d = 0; d < R; ++d) {
            if (d > 0 && d >= int(rank)) break;
            const Digit<K>& own = digit[d];
            Index outer = (high_product(position, Index(own.magic)) + position) >> u32(own.shift);
            Index value = (position - outer * Index(own.count)) * Index(own.step);
            offsets = moved(offsets, d, value < Index(own.last) ? value : Index(own.last));
            position = outer;
        }
        return offsets;
    }
};

// An address turns a map's linear offsets into a byte offset. It is `Strided`, inside a `Term` for
// each lookup.
struct Strided {
    static constexpr int OFFSETS = 1;
    u64 unused;
    DEVICE Index at(const Index* offsets) const { return offsets[0]; }
};

template <class Lookup, class Rest> struct Term {
    static constexpr int OFFSETS = Rest::OFFSETS + 1;
    u64 scale;
    Lookup lookup;
    Rest rest;
    DEVICE Index at(const Index* offsets) const {
        return rest.at(offsets) + Index(scale) * lookup.at(offsets[OFFSETS - 1]);
    }
};

// `wrap` is added to negative entries.
template <class Entry> struct Table {
    const Entry* entries;
    u64 wrap;
    DEVICE Index at(Index position) const {
        Entry entry = __ldg(entries + position);
        return Index(entry) + (entry < 0 ? Index(wrap) : 0);
    }
};

template <int R, class Address> struct Nested {
    Walk<R, Address::OFFSETS> walk;
    Address address;
    DEVICE Index at(Index position) const { return address.at(walk.at(position).at); }
};

template <class First, class Second> struct Stacked {
    First first;
    Second second;
    DEVICE Index at(Index position) const { return second.at(first.at(position)); }
};

// The kernel passes the value itself as the linear offset.
struct Given {
    u64 unused;
    DEVICE Index at(Index value) const { return value; }
};
