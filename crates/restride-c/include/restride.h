/* restride: copies, gathers and scatters of N-dimensional arrays, at close to the speed of memcpy.
 *
 * A tensor is DLPack's DLTensor, in the CPU's memory. Include dlpack.h first to use that type;
 * without it, this header declares a struct with the same layout.
 *
 * For every function that takes tensors:
 *  - Strides may be negative, and those of a source may be zero. A destination's must nest:
 *    each is at least as long as all that the shorter ones span.
 *  - Elements are cast to the destination's type as NumPy casts them, but floats saturate as
 *    integers, and complex to real is an error. That holds for bool, integers and floats of up to
 *    64 bits, bfloat16, complex64, complex128, float8_e4m3fn and float8_e5m2. Other types move bit
 *    for bit, and must be the same on both sides.
 *  - The tensors may share memory. The result is as if all had been read first.
 *  - All that a tensor's strides span must be one allocation, which no other thread writes meanwhile.
 *  - The result is 0, or -1 after an error, and then nothing has been written.
 * Any number of threads may call at once.
 */
#ifndef RESTRIDE_H
#define RESTRIDE_H

#include <stddef.h>
#include <stdint.h>

#if defined(DLPACK_MAJOR_VERSION) || defined(DLPACK_VERSION)
typedef DLTensor restride_tensor;
#else
typedef struct {
    void *data;
    /* The type is 1 for the CPU. */
    struct { int32_t device_type, device_id; } device;
    int32_t ndim;
    /* The code is 0 for int, 1 for unsigned, 2 for float, 4 for bfloat, 5 for complex, 6 for bool. */
    struct { uint8_t code, bits; uint16_t lanes; } dtype;
    int64_t *shape;
    /* In elements. NULL stands for row-major order without gaps. */
    int64_t *strides;
    uint64_t byte_offset;
} restride_tensor;
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* to[...] = from, of the same shape. To permute axes, permute the source's shape and strides. */
int restride_copy(const restride_tensor *from, const restride_tensor *to);

/* to[...] = from[:, ..., indices], as in NumPy, with the indices on this axis. They are integers of
 * any rank, or a mask of bools, which covers as many axes as it has.
 * A negative axis or index counts from the end. */
int restride_gather(const restride_tensor *from, int32_t axis, const restride_tensor *indices,
                    const restride_tensor *to);

/* to[:, ..., indices] = from, likewise. Where an index repeats, its last value stays. */
int restride_scatter(const restride_tensor *from, int32_t axis, const restride_tensor *indices,
                     const restride_tensor *to);

/* Sets the most threads that a call uses, for the whole process. 0 restores the default, which is
 * the variable RESTRIDE_THREADS or else every core. */
void restride_set_threads(size_t threads);

/* That limit. */
size_t restride_threads(void);

/* The text of this thread's last error, in UTF-8, or "". It lasts until the thread's next error. */
const char *restride_last_error(void);

#ifdef __cplusplus
}
#endif

#endif
