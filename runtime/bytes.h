// The primitives of vector.h, for signed bytes that saturate. Define VECTOR_BYTES first.

#include "base.h"

#define LANES VECTOR_BYTES
#define LANE(v, l) (v)[l]

typedef int8_t real, integer;
typedef real vector __attribute__((vector_size(VECTOR_BYTES), may_alias));
typedef vector integers;
typedef struct {
    vector table;
} lookup;

INLINE vector broadcast(real x) { return x - (vector){0}; }

#if VECTOR_BYTES >= 32
#define INSTRUCTION(name, a, b) __asm__("v" name " %2, %1, %0" : "=v"(a) : "v"(a), "v"(b))
#elif VECTOR_BYTES == 16 && defined(__x86_64__)
#define INSTRUCTION(name, a, b) __asm__(name " %1, %0" : "+x"(a) : "x"(b))
#endif
#define NEON (VECTOR_BYTES == 16 && __aarch64__)

INLINE vector maximum(vector a, vector b)
{
#if VECTOR_BYTES >= 32
    INSTRUCTION("pmaxsb", a, b);
#elif NEON
    __asm__("smax %0.16b, %0.16b, %1.16b" : "+w"(a) : "w"(b));
#else
    a = (a & (a > b)) | (b & ~(a > b));
#endif
    return a;
}

INLINE vector saturating_add(vector a, vector b)
{
#ifdef INSTRUCTION
    INSTRUCTION("paddsb", a, b);
#elif NEON
    __asm__("sqadd %0.16b, %0.16b, %1.16b" : "+w"(a) : "w"(b));
#else
    for (int l = 0; l < LANES; l++)
        a[l] = (real)larger(INT8_MIN, smaller(a[l] + b[l], INT8_MAX));
#endif
    return a;
}

// A byte shuffle works within each 16 lanes, so each gets a copy of the table.
INLINE lookup prepare_lookup(const real *table)
{
    lookup from;
#if VECTOR_BYTES == 64
    __asm__("vbroadcasti32x4 %1, %0" : "=v"(from.table) : "m"(*(const real(*)[16])table));
#elif VECTOR_BYTES == 32
    __asm__("vbroadcasti128 %1, %0" : "=x"(from.table) : "m"(*(const real(*)[16])table));
#else
    COPY(&from.table, table);
#endif
    return from;
}

// Returns table[index] for indices below `size`.
INLINE vector look_up(lookup from, integers index, int size)
{
    (void)size;
#if VECTOR_BYTES >= 32
    INSTRUCTION("pshufb", from.table, index);
    return from.table;
#elif NEON
    __asm__("tbl %0.16b, {%1.16b}, %0.16b" : "+w"(index) : "w"(from.table));
    return index;
#else
    vector found = {0};
    UNROLLED_FOR(real code = 0; code < size; code++)
        found |= (index == code) & broadcast(from.table[code]);
    return found;
#endif
}

// A bit for each lane in which a is at least b.
INLINE uint64_t at_least(vector a, vector b)
{
    uint64_t lanes = 0;
#if VECTOR_BYTES == 64
    __asm__("vpcmpnltb %2, %1, %%k1; kmovq %%k1, %0" : "=r"(lanes) : "v"(a), "v"(b) : "k1");
#elif VECTOR_BYTES == 32
    __asm__("vpmovmskb %1, %k0" : "=r"(lanes) : "x"(a >= b));
#else
    for (int l = 0; l < LANES; l++)
        lanes |= (uint64_t)(a[l] >= b[l]) << l;
#endif
    return lanes;
}
