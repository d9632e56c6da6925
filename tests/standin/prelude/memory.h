// Vector types, loads and stores with cache hints, and atomics.
#pragma once

#define STANDIN_VECTORS(name, T)                                                                   \
    struct alignas(2 * sizeof(T)) name##2 { T x, y; };                                             \
    struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; };                  \
    inline name##2 make_##name##2(T x, T y) { return {x, y}; }                                     \
    inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
STANDIN_VECTORS(char, signed char)
STANDIN_VECTORS(uchar, unsigned char)
STANDIN_VECTORS(short, short)
STANDIN_VECTORS(ushort, unsigned short)
STANDIN_VECTORS(int, int)
STANDIN_VECTORS(uint, unsigned)
STANDIN_VECTORS(longlong, long long)
STANDIN_VECTORS(ulonglong, unsigned long long)
STANDIN_VECTORS(float, float)
STANDIN_VECTORS(double, double)

#define STANDIN_LOAD(name) \
    template <class T>     \
    T name(const T* from) { return *from; }
STANDIN_LOAD(__ldg)
STANDIN_LOAD(__ldca)
STANDIN_LOAD(__ldcg)
STANDIN_LOAD(__ldcs)

#define STANDIN_STORE(name) \
    template <class T>      \
    void name(T* to, typename standin::Same<T>::Type value) { *to = value; }
STANDIN_STORE(__stwb)
STANDIN_STORE(__stcg)
STANDIN_STORE(__stcs)

inline void* memcpy(void* to, const void* from, size_t size) {
    standin_check_copy(to, from, size);
    return __builtin_memcpy(to, from, size);
}

// A thread is never interrupted, so any update is atomic.
#define STANDIN_ATOMIC(name, update)                                         \
    template <class T>                                                       \
    STANDIN_UNCHECKED T name(T* at, typename standin::Same<T>::Type value) { \
        standin_check_atomic(at, sizeof(T));                                 \
        T old = *at;                                                         \
        *at = update;                                                        \
        return old;                                                          \
    }
STANDIN_ATOMIC(atomicAdd, old + value)
STANDIN_ATOMIC(atomicExch, value)
STANDIN_ATOMIC(atomicMin, value < old ? value : old)
STANDIN_ATOMIC(atomicMax, value > old ? value : old)
STANDIN_ATOMIC(atomicAnd, old & value)
STANDIN_ATOMIC(atomicOr, old | value)

template <class T>
STANDIN_UNCHECKED T atomicCAS(T* at, typename standin::Same<T>::Type expected,
                              typename standin::Same<T>::Type value) {
    standin_check_atomic(at, sizeof(T));
    T old = *at;
    if (old == expected) *at = value;
    return old;
}

inline void __threadfence() {}
