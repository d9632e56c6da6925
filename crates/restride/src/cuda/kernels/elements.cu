// Element work, from bytes to bytes. Each rule gives the bits that `element/cast.rs` does.

struct Flag { u8 byte; };
struct Half { u16 bits; };
struct BFloat16 { u16 bits; };
struct E4M3 { u8 bits; };
struct E5M2 { u8 bits; };
struct E8M0 { u8 bits; };

template <class F> struct Complex {
    F re, im;
    DEVICE Complex(F real = 0, F imaginary = 0) : re(real), im(imaginary) {}
    friend DEVICE Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
    friend DEVICE Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
    friend DEVICE Complex operator*(Complex a, Complex b) {
        return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
    }
    DEVICE void operator+=(Complex other) { *this = *this + other; }
    DEVICE void operator-=(Complex other) { *this = *this - other; }
    DEVICE void operator*=(Complex other) { *this = *this * other; }
};

// How a stored type becomes a `Value` that arithmetic works on, and back. This is the integers'
// way.
template <class T> struct Codec {
    typedef T Value;
    static DEVICE T decode(Bytes<sizeof(T)> bytes) {
        if constexpr (sizeof(T) == 8) return T(u64(bytes.word[1]) << 32 | bytes.word[0]);
        else return T(bytes.word[0]);
    }
    static DEVICE Bytes<sizeof(T)> encode(T value) {
        if constexpr (sizeof(T) == 8) return {{u32(value), u32(u64(value) >> 32)}};
        else return {{u32(value) & ~0u >> (32 - 8 * sizeof(T))}};
    }
};

template <> struct Codec<Flag> {
    typedef bool Value;
    static DEVICE bool decode(Bytes<1> bytes) { return bytes.word[0] != 0; }
    static DEVICE Bytes<1> encode(bool value) { return {{value}}; }
};

template <> struct Codec<f32> {
    typedef f32 Value;
    static DEVICE f32 decode(Bytes<4> bytes) { return __uint_as_float(bytes.word[0]); }
    static DEVICE Bytes<4> encode(f32 value) { return {{__float_as_uint(value)}}; }
};

template <> struct Codec<f64> {
    typedef f64 Value;
    static DEVICE f64 decode(Bytes<8> b) { return __longlong_as_double(Codec<i64>::decode(b)); }
    static DEVICE Bytes<8> encode(f64 v) { return Codec<i64>::encode(__double_as_longlong(v)); }
};

// NVRTC comes without cuda_fp16.h.
template <> struct Codec<Half> {
    typedef f32 Value;
    static DEVICE f32 decode(Bytes<2> bytes) {
        f32 value;
        asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(u16(bytes.word[0])));
        return value;
    }
    static DEVICE Bytes<2> encode(f32 value) {
        u16 bits;
        asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
        return {{bits}};
    }
};

template <> struct Codec<BFloat16> {
    typedef f32 Value;
    static DEVICE f32 decode(Bytes<2> bytes) { return __uint_as_float(bytes.word[0] << 16); }
    static DEVICE Bytes<2> encode(f32 value) {
        u32 bits = __float_as_uint(value);
        return {{(value != value ? bits | 1u << 22 : bits + 0x7fff + (bits >> 16 & 1)) >> 16}};
    }
};

// The rules of `element/float8.rs`. The hardware's own conversions saturate, and few GPUs have them.
template <int FRACTION, u32 FIRST_SPECIAL, u32 QUIET> struct Float8 {
    typedef f32 Value;
    static constexpr u32 SPARE = 23 - FRACTION, REBIAS = (128u - (1u << (6 - FRACTION))) << 23;
    // The bits of the step between subnormal values.
    static constexpr u32 LEAST = REBIAS + (1u << 23) - (u32(FRACTION) << 23);
    static DEVICE f32 decode(Bytes<1> bytes) {
        u32 size = bytes.word[0] & 0x7f, shifted = size << SPARE, magnitude = shifted + REBIAS;
        if (size < 1u << FRACTION) magnitude = __float_as_uint(f32(size) * __uint_as_float(LEAST));
        if (size >= FIRST_SPECIAL) magnitude = FRACTION == 2 ? shifted | 0x7f800000u : 0x7fc00000u;
        return __uint_as_float(magnitude | (bytes.word[0] & 0x80) << 24);
    }
    static DEVICE Bytes<1> encode(f32 value) {
        constexpr u32 SHIFTER = LEAST + (23u << 23);
        u32 bits = __float_as_uint(value), size = bits & 0x7fffffffu;
        u32 rounded = (size - REBIAS + (1u << (SPARE - 1)) - 1 + (bits >> SPARE & 1)) >> SPARE;
        if (rounded > FIRST_SPECIAL) rounded = FIRST_SPECIAL;
        if (size < REBIAS + (1u << 23))
            rounded = __float_as_uint(__uint_as_float(size) + __uint_as_float(SHIFTER)) - SHIFTER;
        return {{(value != value ? QUIET : rounded) | bits >> 31 << 7}};
    }
};
template <> struct Codec<E4M3> : Float8<3, 0x7f, 0x7f> {};
template <> struct Codec<E5M2> : Float8<2, 0x7c, 0x7e> {};

template <> struct Codec<E8M0> {
    typedef f32 Value;
    static DEVICE f32 decode(Bytes<1> bytes) {
        u32 power = bytes.word[0];
        return __uint_as_float(power << 23 | (power == 0 || power == 0xff ? 1u << 22 : 0));
    }
};

template <class F> struct Codec<Complex<F>> {
    typedef Complex<F> Value;
    static DEVICE Value decode(Bytes<2 * sizeof(F)> bytes) {
        return {Codec<F>::decode(piece_of<sizeof(F)>(bytes, 0)),
                Codec<F>::decode(piece_of<sizeof(F)>(bytes, 1))};
    }
    static DEVICE Bytes<2 * sizeof(F)> encode(Value value) {
        Bytes<2 * sizeof(F)> bytes;
        set_piece(bytes, 0, Codec<F>::encode(value.re));
        set_piece(bytes, 1, Codec<F>::encode(value.im));
        return bytes;
    }
};

template <class T> constexpr bool IS_FLOAT = T(0.5) != T(0) && T(0.5) != T(1);

// Truncates and saturates, with NaN as zero.
template <class Int, class F> DEVICE Int saturate(F value) {
    constexpr bool SIGNED = Int(-1) < 0;
    constexpr u64 MOST = ~0ull >> (64 - 8 * sizeof(Int) + SIGNED);
    constexpr F ABOVE = F(MOST / 2 + 1) * 2, LEAST = SIGNED ? -ABOVE : 0;
    if (value >= ABOVE) return Int(MOST);
    if (value > LEAST) return Int(value);
    return value == value ? Int(LEAST) : Int(0);
}

template <class To> struct Convert {
    template <class From> static DEVICE To from(From value) {
        if constexpr (IS_FLOAT<From> && !IS_FLOAT<To>) return saturate<To>(value);
        else return To(value);
    }
};
template <> struct Convert<bool> {
    template <class From> static DEVICE bool from(From value) { return value != From(0); }
};
template <class F> struct Convert<Complex<F>> {
    template <class From> static DEVICE Complex<F> from(From value) { return F(value); }
    template <class G> static DEVICE Complex<F> from(Complex<G> z) { return {F(z.re), F(z.im)}; }
};

template <class From, class To> DEVICE Bytes<sizeof(To)> cast(Bytes<sizeof(From)> bytes) {
    return Codec<To>::encode(Convert<typename Codec<To>::Value>::from(Codec<From>::decode(bytes)));
}

// To the float32 whose last bit is set, unless one is exact. Rounding that on to fewer bits gives what
// rounding the value itself would.
template <class From> DEVICE Bytes<4> round_to_odd(Bytes<sizeof(From)> bytes) {
    From value = Codec<From>::decode(bytes);
    f64 wide = f64(value);
    if constexpr (!IS_FLOAT<From> && sizeof(From) == 8) {
        // What a float64 has no room for survives as one sticky bit.
        u64 size = wide < 0 ? 0 - u64(value) : u64(value), spare = size >> 53 ? 0x7ff : 0;
        f64 kept = f64((size | ((size & spare) + spare)) & ~spare);
        wide = wide < 0 ? -kept : kept;
    }
    f32 nearest = f32(wide);
    f64 exact = wide < 0 ? -wide : wide, got = wide < 0 ? -nearest : nearest;
    u32 above = got > exact, below = got < exact;
    return {{(__float_as_uint(nearest) - above) | above | below}};
}

// Reverses each group of PART bytes.
template <int PART, int N> DEVICE Bytes<N> swap_bytes(Bytes<N> bytes) {
    Bytes<N> swapped;
#pragma unroll
    for (int w = 0; w < (N + 3) / 4; ++w)
        swapped.word[w] = __byte_perm(bytes.word[w ^ (PART / 8)], 0, PART == 2 ? 0x4401 : 0x0123);
    return swapped;
}

template <int N> DEVICE Bytes<N> conjugate(Bytes<N> bytes) {
    bytes.word[N / 4 - 1] ^= 1u << 31;
    return bytes;
}

// The number whose bits are the low bits of a word.
template <class F> DEVICE F number_of(u64 bits) {
    return Codec<F>::decode(piece_of<sizeof(F)>(Codec<u64>::encode(bits), 0));
}

template <class F> DEVICE Bytes<sizeof(F)> nan_for(Bytes<sizeof(F)> bytes, u64 number) {
    F nan = number_of<F>(sizeof(F) == 4 ? 0x7fc00000ull : 0x7ff8000000000000ull);
    return Codec<F>::decode(bytes) == number_of<F>(number) ? Codec<F>::encode(nan) : bytes;
}

DEVICE f32 nearest_whole(f32 value) { return rintf(value); }
DEVICE f64 nearest_whole(f64 value) { return rint(value); }
template <class F> DEVICE Complex<F> nearest_whole(Complex<F> z) {
    return {nearest_whole(z.re), nearest_whole(z.im)};
}

template <class F> DEVICE Bytes<sizeof(F)> round_to_even(Bytes<sizeof(F)> bytes) {
    return Codec<F>::encode(nearest_whole(Codec<F>::decode(bytes)));
}

// A byte for each field of a byte, the lowest first.
template <int BITS, bool SIGNED> DEVICE Bytes<8 / BITS> unpack(Bytes<1> byte) {
    constexpr u32 SIGN = SIGNED ? 1u << (BITS - 1) : 0;
    Bytes<8 / BITS> fields;
#pragma unroll
    for (int k = 0; k < 8 / BITS; ++k) {
        u32 field = byte.word[0] >> k * BITS & ((1u << BITS) - 1);
        set_piece(fields, k, Bytes<1>{{((field ^ SIGN) - SIGN) & 0xff}});
    }
    return fields;
}

template <int BITS> DEVICE Bytes<1> pack(Bytes<8 / BITS> fields) {
    u32 byte = 0;
#pragma unroll
    for (int k = 0; k < 8 / BITS; ++k)
        byte |= (piece_of<1>(fields, k).word[0] & ((1u << BITS) - 1)) << k * BITS;
    return {{byte}};
}

// The bits of an element's two operands.
struct Pair { u64 a, b; };

// A few operands, among the kernel's arguments.
template <int COUNT> struct Listed {
    Pair pairs[COUNT];
    DEVICE Pair at(u64 number) const {
        Pair pair = pairs[0];
#pragma unroll
        for (int k = 1; k < COUNT; ++k)
            if (number == u64(k)) pair = pairs[k];
        return pair;
    }
};

// Any number of operands, in memory.
struct Stored {
    const u64* bits;
    DEVICE Pair at(u64 number) const {
        return {__ldg(bits + 2 * number), __ldg(bits + 2 * number + 1)};
    }
};

// Rounds twice, since kernels are compiled without fused multiply-adds.
template <class F> DEVICE Bytes<sizeof(F)> affine(Bytes<sizeof(F)> bytes, Pair pair) {
    F scale = number_of<F>(pair.a), offset = number_of<F>(pair.b);
    return Codec<F>::encode(Codec<F>::decode(bytes) * scale + offset);
}

template <class F> DEVICE Bytes<sizeof(F)> divide(Bytes<sizeof(F)> bytes, Pair pair) {
    return Codec<F>::encode(Codec<F>::decode(bytes) / number_of<F>(pair.a));
}

template <class T> DEVICE Bytes<sizeof(T)> clip(Bytes<sizeof(T)> bytes, Pair pair) {
    T value = Codec<T>::decode(bytes), low = number_of<T>(pair.a), high = number_of<T>(pair.b);
    if (value < low || low != low) value = low;
    if (value > high || high != high) value = high;
    return Codec<T>::encode(value);
}

// The order of `view/reduce/rules.rs`, in which a NaN beats all else.
template <class T> DEVICE bool is_nan(T value) { return value != value; }
template <class F> DEVICE bool is_nan(Complex<F> z) { return is_nan(z.re) || is_nan(z.im); }
template <class T> DEVICE bool is_below(T a, T b) { return a < b; }
template <class F> DEVICE bool is_below(Complex<F> a, Complex<F> b) {
    return a.re < b.re || (a.re == b.re && a.im < b.im);
}
template <class T> DEVICE T least(T a, T b) { return !is_nan(a) && (is_nan(b) || is_below(b, a)) ? b : a; }
template <class T> DEVICE T greatest(T a, T b) { return !is_nan(a) && (is_nan(b) || is_below(a, b)) ? b : a; }
