// Vector primitives, on the vector extensions that gcc and clang share.
//
// Define REAL_BYTES (4 or 8) first. VECTOR_BYTES defaults to the widest that the compiler may use,
// and REAL_BYTES gives scalar code. Single instructions are written as assembly, because parsing
// <immintrin.h> takes longer than compiling all of a model's kernels.

#include "base.h"

#ifndef VECTOR_BYTES
#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif
#endif

#define LANES (VECTOR_BYTES / REAL_BYTES)
#define EACH_LANE(l) UNROLLED_FOR(int l = 0; l < LANES; l++)

#if REAL_BYTES == 4
typedef float real;
typedef int32_t integer;
#else
typedef double real;
typedef int64_t integer;
#endif

#if LANES == 1
typedef real vector;
typedef integer integers;
#define LANE(v, l) (v)
#else
typedef real vector __attribute__((vector_size(VECTOR_BYTES), may_alias));
typedef integer integers __attribute__((vector_size(VECTOR_BYTES), may_alias));
#define LANE(v, l) (v)[l]
#endif

INLINE vector broadcast(real x) { return x - (vector){0}; }

INLINE vector load(const real *from)
{
    vector v;
    COPY(&v, from);
    return v;
}

INLINE integers lane_numbers(void)
{
    integers numbers = {0};
    EACH_LANE(l)
        LANE(numbers, l) = l;
    return numbers;
}

INLINE integers load_integers(const integer *from)
{
    integers v;
    COPY(&v, from);
    return v;
}

// Takes `yes` where the comparison `mask` held, else `no`.
INLINE vector blend(integers mask, vector yes, vector no)
{
#if LANES == 1
    return mask ? yes : no;
#else
    return (vector)(((integers)yes & mask) | ((integers)no & ~mask));
#endif
}

INLINE int any(integers mask)
{
    integer found = 0;
#if VECTOR_BYTES == 64
    __asm__("vptestmd %1, %1, %%k1; kmovw %%k1, %k0" : "=r"(found) : "v"(mask) : "k1");
#elif VECTOR_BYTES == 32
    __asm__("vmovmskps %1, %k0" : "=r"(found) : "x"(mask));
#else
    EACH_LANE(l)
        found |= LANE(mask, l);
#endif
    return found != 0;
}

INLINE vector maximum(vector a, vector b)
{
#if REAL_BYTES == 4 && LANES > 1 && defined(__AVX__)
    vector larger;
    __asm__("vmaxps %2, %1, %0" : "=v"(larger) : "v"(a), "v"(b));
    return larger;
#elif LANES > 1 && defined(__AVX__)
    vector larger;
    __asm__("vmaxpd %2, %1, %0" : "=v"(larger) : "v"(a), "v"(b));
    return larger;
#elif REAL_BYTES == 4 && LANES > 1 && defined(__x86_64__)
    __asm__("maxps %1, %0" : "+x"(a) : "x"(b));
    return a;
#elif REAL_BYTES == 4 && LANES > 1 && defined(__aarch64__)
    __asm__("fmax %0.4s, %0.4s, %1.4s" : "+w"(a) : "w"(b));
    return a;
#else
    return blend((integers)(a > b), a, b);
#endif
}

// Zen 5 adds on the same two units that take maxima, and multiplies on two others. So a sum that
// feeds a maximum is twice as fast there when it is written as a * 1 + b, with the same result.
INLINE vector add_beside_maximum(vector a, vector b)
{
#if defined(ADD_BY_FMA) && LANES > 1
    vector one = broadcast(1);
    __asm__("" : "+v"(one));
    return a * one + b;
#else
    return a + b;
#endif
}

INLINE vector gather(const real *table, integers index)
{
    vector found = {0};
    EACH_LANE(l)
        LANE(found, l) = table[LANE(index, l)];
    return found;
}

// The first 16 entries of a table, in registers where one or two shuffles can look them up.
#define SHUFFLES (VECTOR_BYTES == 64 || (VECTOR_BYTES == 32 && REAL_BYTES == 4))
typedef struct {
    const real *table;
    vector halves[2];
} lookup;

INLINE lookup prepare_lookup(const real *table)
{
    return (lookup){table, {load(table), load(table + LANES % 16)}};
}

// Returns table[index] for indices below `size`, a constant of at most 16.
INLINE vector look_up(lookup from, integers index, int size)
{
#if SHUFFLES
    vector found[2];
    for (int half = 0; half < (size > LANES ? 2 : 1); half++)
#if REAL_BYTES == 4
        __asm__("vpermps %2, %1, %0" : "=v"(found[half]) : "v"(index), "v"(from.halves[half]));
#else
        __asm__("vpermpd %2, %1, %0" : "=v"(found[half]) : "v"(index), "v"(from.halves[half]));
#endif
    return size > LANES ? blend((integers)(index >= LANES), found[1], found[0]) : found[0];
#else
    (void)size;
    return gather(from.table, index);
#endif
}

// Moves each lane down by one, and puts `last` on top.
INLINE vector shift_in(vector v, real last)
{
#if LANES == 1
    (void)v;
    return last;
#else
#if LANES == 2
#define SHIFTED 1, 2
#elif LANES == 4
#define SHIFTED 1, 2, 3, 4
#elif LANES == 8
#define SHIFTED 1, 2, 3, 4, 5, 6, 7, 8
#else
#define SHIFTED 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16
#endif
#if defined(__clang__)
    return __builtin_shufflevector(v, broadcast(last), SHIFTED);
#else
    return __builtin_shuffle(v, broadcast(last), (integers){SHIFTED});
#endif
#endif
}

// Moves each lane up by a constant number, or down if that is negative, with `filler` coming in.
INLINE vector moved(vector v, int by, vector filler)
{
#if LANES > 1 && !defined(__clang__)
    return __builtin_shuffle(v, filler, (lane_numbers() - by) & (2 * LANES - 1));
#else
    EACH_LANE(l)
        if (l - by >= 0 && l - by < LANES)
            LANE(filler, l) = LANE(v, l - by);
    return filler;
#endif
}

INLINE real total_of(vector v)
{
#if LANES > 1
    UNROLLED_FOR(int by = LANES / 2; by > 0; by /= 2)
        v += moved(v, -by, v);
#endif
    return LANE(v, 0);
}

INLINE void fill(vector *to, ptrdiff_t count, vector value)
{
    for (ptrdiff_t k = 0; k < count; k++)
        to[k] = value;
}
