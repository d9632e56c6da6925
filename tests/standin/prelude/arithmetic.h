// Integer and floating-point intrinsics.
#pragma once

template <class A, class B>
auto min(A a, B b) { return b < a || a != a ? b : a; }

template <class A, class B>
auto max(A a, B b) { return b > a || a != a ? b : a; }

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline unsigned __umulhi(unsigned a, unsigned b) { return standin::Word(a) * b >> 32; }

inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
    return static_cast<unsigned __int128>(a) * b >> 64;
}

inline unsigned __brev(unsigned x) {
    unsigned reversed = 0;
    for (int bit = 0; bit < 32; ++bit) reversed |= (x >> bit & 1) << (31 - bit);
    return reversed;
}

inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selector) {
    standin::Word bytes = standin::Word(high) << 32 | low;
    unsigned result = 0;
    for (int byte = 0; byte < 4; ++byte) {
        result |= unsigned(bytes >> 8 * (selector >> 4 * byte & 7) & 0xff) << 8 * byte;
    }
    return result;
}

inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
    return (standin::Word(high) << 32 | low) >> shift % 32;
}

inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
    return (standin::Word(high) << 32 | low) << shift % 32 >> 32;
}

inline float __uint_as_float(unsigned x) { return standin::bits_as<float>(x); }
inline float __int_as_float(int x) { return standin::bits_as<float>(x); }
inline unsigned __float_as_uint(float x) { return standin::bits_as<unsigned>(x); }
inline int __float_as_int(float x) { return standin::bits_as<int>(x); }
inline double __longlong_as_double(long long x) { return standin::bits_as<double>(x); }
inline long long __double_as_longlong(double x) { return standin::bits_as<long long>(x); }

inline float __fadd_rn(float a, float b) { return a + b; }
inline float __fmul_rn(float a, float b) { return a * b; }
inline double __dadd_rn(double a, double b) { return a + b; }
inline double __dmul_rn(double a, double b) { return a * b; }
inline float __double2float_rn(double x) { return float(x); }

inline float __double2float_rz(double x) {
    float nearest = float(x);
    bool grew = __builtin_fabs(nearest) > __builtin_fabs(x);
    return __uint_as_float(__float_as_uint(nearest) - grew);
}

namespace standin {

/// PTX's `cvt.rzi`. It saturates. NaN gives 0 from a float to 32 bits, and else the top bit alone.
template <class To, class From>
To truncate(From x) {
    constexpr To top_bit = To(Word(1) << (8 * sizeof(To) - 1));
    constexpr To least = top_bit < 0 ? top_bit : 0, most = ~least;
    if (x != x) return sizeof(From) == 4 && sizeof(To) == 4 ? 0 : top_bit;
    return x <= From(least) ? least : x >= From(most) ? most : To(x);
}

}  // namespace standin

#define STANDIN_TRUNCATIONS(T)                                                                     \
    inline int __##T##2int_rz(T x) { return standin::truncate<int>(x); }                           \
    inline unsigned __##T##2uint_rz(T x) { return standin::truncate<unsigned>(x); }                \
    inline long long __##T##2ll_rz(T x) { return standin::truncate<long long>(x); }                \
    inline unsigned long long __##T##2ull_rz(T x) { return standin::truncate<standin::Word>(x); }
STANDIN_TRUNCATIONS(float)
STANDIN_TRUNCATIONS(double)

// The host's maths library. Only the correctly rounded functions are sure to match a device.
#define STANDIN_MATHS(name)                                          \
    inline float name##f(float x) { return __builtin_##name##f(x); } \
    inline float name(float x) { return __builtin_##name##f(x); }    \
    inline double name(double x) { return __builtin_##name(x); }
STANDIN_MATHS(fabs)
STANDIN_MATHS(sqrt)
STANDIN_MATHS(floor)
STANDIN_MATHS(ceil)
STANDIN_MATHS(trunc)
STANDIN_MATHS(rint)
STANDIN_MATHS(exp)
STANDIN_MATHS(log)
STANDIN_MATHS(sin)
STANDIN_MATHS(cos)
STANDIN_MATHS(tanh)

inline float fminf(float a, float b) { return min(a, b); }
inline float fmaxf(float a, float b) { return max(a, b); }
inline double fmin(double a, double b) { return min(a, b); }
inline double fmax(double a, double b) { return max(a, b); }
inline float fmaf(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
inline bool isnan(double x) { return x != x; }
