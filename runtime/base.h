// What vectors of every type share.

#include <stddef.h>
#include <stdint.h>

#define INLINE static inline __attribute__((always_inline, unused))
#define UNROLLED_FOR _Pragma("GCC unroll 16") for

// Copies bytes between a vector and memory that may not be aligned, or another kind of vector.
#define COPY(to, from) __builtin_memcpy(to, from, VECTOR_BYTES)

INLINE int larger(int a, int b) { return a > b ? a : b; }
INLINE int smaller(int a, int b) { return a < b ? a : b; }
