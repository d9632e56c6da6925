// Barriers and warp operations.
#pragma once

inline void __syncthreads(int line = __builtin_LINE()) { standin_sync_block(line, false); }

inline int __syncthreads_count(int vote, int line = __builtin_LINE()) {
    return standin_sync_block(line, vote);
}

inline int __syncthreads_or(int vote, int line = __builtin_LINE()) {
    return standin_sync_block(line, vote) != 0;
}

inline int __syncthreads_and(int vote, int line = __builtin_LINE()) {
    return standin_sync_block(line, !vote) == 0;
}

inline void __syncwarp(unsigned mask = ~0u) { standin_sync_warp(mask); }
inline unsigned __ballot_sync(unsigned mask, int vote) { return standin_ballot(mask, vote); }
inline int __any_sync(unsigned mask, int vote) { return standin_ballot(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return standin_ballot(mask, !vote) == 0; }

#if __CUDA_ARCH__ >= 800
inline unsigned __reduce_add_sync(unsigned mask, unsigned value) {
    return standin_warp_sum(mask, value);
}
#endif

namespace standin {

inline unsigned lane() {
    return (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) % 32;
}

template <class T>
T shuffle(unsigned mask, T value, unsigned from) {
    if constexpr (sizeof(T) == 8) {
        return bits_as<T>(standin_shuffle(mask, bits_as<Word>(value), from));
    } else {
        return bits_as<T>(unsigned(standin_shuffle(mask, bits_as<unsigned>(value), from)));
    }
}

}  // namespace standin

// `width` cuts the warp into groups. Values narrower than an int are promoted.

template <class T>
auto __shfl_sync(unsigned mask, T value, int from, int width = 32) {
    return standin::shuffle(mask, +value, (standin::lane() & -width) | (from & (width - 1)));
}

template <class T>
auto __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = 32) {
    unsigned lane = standin::lane();
    return standin::shuffle(mask, +value, lane % width >= delta ? lane - delta : lane);
}

template <class T>
auto __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = 32) {
    unsigned lane = standin::lane();
    return standin::shuffle(mask, +value, lane % width + delta < width ? lane + delta : lane);
}

template <class T>
auto __shfl_xor_sync(unsigned mask, T value, int flipped, int width = 32) {
    unsigned lane = standin::lane(), from = lane ^ flipped;
    return standin::shuffle(mask, +value, from / width <= lane / width ? from : lane);
}
