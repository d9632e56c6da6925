// Element work, from bytes to bytes. Each rule gives the bits that `element/cast.rs` does.

struct Flag { u8 byte; };
struct Half { u16 bits; };
struct BFloat16 { u16 bits; };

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

// To the float32 whose last bit is set, unless one is exact. Rounding that on to 16 bits gives what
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

// The float whose bits are the low bits of a word.
template <class F> DEVICE F float_of(u64 bits) {
    return Codec<F>::decode(piece_of<sizeof(F)>(Codec<u64>::encode(bits), 0));
}

template <class F> DEVICE Bytes<sizeof(F)> nan_for(Bytes<sizeof(F)> bytes, u64 number) {
    F nan = float_of<F>(sizeof(F) == 4 ? 0x7fc00000ull : 0x7ff8000000000000ull);
    return Codec<F>::decode(bytes) == float_of<F>(number) ? Codec<F>::encode(nan) : bytes;
}

// The bits of a scale and of an offset.
struct Pair { u64 scale, offset; };

// A few factors, among the kernel's arguments.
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

// Any number of factors, in memory.
struct Stored {
    const u64* bits;
    DEVICE Pair at(u64 number) const {
        return {__ldg(bits + 2 * number), __ldg(bits + 2 * number + 1)};
    }
};

// Rounds twice, since kernels are compiled without fused multiply-adds.
template <class F> DEVICE Bytes<sizeof(F)> affine(Bytes<sizeof(F)> bytes, Pair pair) {
    F scale = float_of<F>(pair.scale), offset = float_of<F>(pair.offset);
    return Codec<F>::encode(Codec<F>::decode(bytes) * scale + offset);
}
