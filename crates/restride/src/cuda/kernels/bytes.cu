// Bytes in registers, and their way from and to memory.

typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;

#define DEVICE __device__ __forceinline__

// This thread's number in the grid, and the number of them all.
template <class T> DEVICE T grid_thread() { return T(blockIdx.x) * blockDim.x + threadIdx.x; }
template <class T> DEVICE T grid_threads() { return T(gridDim.x) * blockDim.x; }

// N is a power of two. Below four bytes, the rest of the word is zero.
template <int N> struct Bytes {
    u32 word[(N + 3) / 4];
};

// Piece number `k`, which is a constant once loops are unrolled, so that `whole` stays in
// registers.
template <int N, int M> DEVICE Bytes<N> piece_of(const Bytes<M>& whole, int k) {
    Bytes<N> piece;
    if constexpr (N < 4) {
        piece.word[0] = whole.word[k * N / 4] >> k * N % 4 * 8 & ((1u << 8 * N) - 1);
    } else {
#pragma unroll
        for (int w = 0; w < N / 4; ++w) piece.word[w] = whole.word[k * N / 4 + w];
    }
    return piece;
}

// Pieces must be set in ascending order.
template <int N, int M> DEVICE void set_piece(Bytes<M>& whole, int k, const Bytes<N>& piece) {
    if constexpr (N < 4) {
        u32& word = whole.word[k * N / 4];
        word = k * N % 4 == 0 ? piece.word[0] : word + (piece.word[0] << k * N % 4 * 8);
    } else {
#pragma unroll
        for (int w = 0; w < N / 4; ++w) whole.word[k * N / 4 + w] = piece.word[w];
    }
}

// The type that one instruction moves N bytes as.
template <int N, class T> struct Scalar {
    typedef T Type;
    static DEVICE Bytes<N> unpack(T value) { return {{value}}; }
    static DEVICE T pack(const Bytes<N>& bytes) { return T(bytes.word[0]); }
};
template <int N> struct Access;
template <> struct Access<1> : Scalar<1, u8> {};
template <> struct Access<2> : Scalar<2, u16> {};
template <> struct Access<4> : Scalar<4, u32> {};
template <> struct Access<8> {
    typedef uint2 Type;
    static DEVICE Bytes<8> unpack(uint2 v) { return {{v.x, v.y}}; }
    static DEVICE uint2 pack(const Bytes<8>& b) { return {b.word[0], b.word[1]}; }
};
template <> struct Access<16> {
    typedef uint4 Type;
    static DEVICE Bytes<16> unpack(uint4 v) { return {{v.x, v.y, v.z, v.w}}; }
    static DEVICE uint4 pack(const Bytes<16>& b) {
        return {b.word[0], b.word[1], b.word[2], b.word[3]};
    }
};

// Global memory that the kernel never writes. Without the intrinsics, here and below, the compiler
// is free to break a vector into scalars, and does.
struct ReadOnly {
    template <class T> static DEVICE T read(const T* at) { return __ldg(at); }
};
struct Global {
    template <class T> static DEVICE T read(const T* at) { return *at; }
    template <class T> static DEVICE void write(T* at, T value) { __stwb(at, value); }
};
struct Shared {
    template <class T> static DEVICE T read(const T* at) { return *at; }
    template <class T> static DEVICE void write(T* at, T value) { *at = value; }
};

// Reads N bytes at a multiple of ALIGN, in as few accesses as that allows.
template <class Space, int N, int ALIGN = N> DEVICE Bytes<N> load(const u8* at) {
    constexpr int STEP = ALIGN < N ? ALIGN : N;
    const auto* pieces = reinterpret_cast<const typename Access<STEP>::Type*>(at);
    Bytes<N> bytes;
#pragma unroll
    for (int k = 0; k < N / STEP; ++k)
        set_piece(bytes, k, Access<STEP>::unpack(Space::read(pieces + k)));
    return bytes;
}

template <class Space, int N, int ALIGN = N> DEVICE void store(u8* at, const Bytes<N>& bytes) {
    constexpr int STEP = ALIGN < N ? ALIGN : N;
    auto* pieces = reinterpret_cast<typename Access<STEP>::Type*>(at);
#pragma unroll
    for (int k = 0; k < N / STEP; ++k)
        Space::write(pieces + k, Access<STEP>::pack(piece_of<STEP>(bytes, k)));
}
