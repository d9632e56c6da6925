// PTX instructions for inline assembly, named with underscores for dots. Results come first.
#pragma once

namespace ptx {

inline void cvt_rn_f16_f32(unsigned short& to, float from) { to = standin_narrow(from, 10); }
inline void cvt_rn_f16_f64(unsigned short& to, double from) { to = standin_narrow(from, 10); }
inline void cvt_f32_f16(float& to, unsigned short from) { to = standin_widen(from, 10); }

#if __CUDA_ARCH__ >= 800
inline void cvt_rn_bf16_f32(unsigned short& to, float from) { to = standin_narrow(from, 7); }
#endif

}  // namespace ptx
