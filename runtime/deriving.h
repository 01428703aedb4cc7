// What tracers and searches share: kinds of node, growing lists, bands and random numbers.

#include <stdlib.h>

enum { NODE_EMPTY, NODE_SUM, NODE_LEFT, NODE_PAIR, NODE_PEEK, NODE_ADVANCE, NODE_SPLIT };

#define LIST(type)                                                                                 \
    struct {                                                                                       \
        type *items;                                                                               \
        int64_t size, capacity;                                                                    \
    }
#define PUSH(t, list, ...)                                                                         \
    do {                                                                                           \
        if ((list).size == (list).capacity)                                                        \
            (list).items =                                                                         \
                grown(&(t)->failed, (list).items, &(list).capacity, sizeof *(list).items);         \
        if (!(t)->failed)                                                                          \
            (list).items[(list).size++] = __VA_ARGS__;                                             \
    } while (0)

static __attribute__((unused)) void *grown(int *failed, void *items, int64_t *capacity, size_t size)
{
    void *moved = *capacity < 1 << 29 ? realloc(items, (size_t)(2 * *capacity + 256) * size) : NULL;
    if (moved)
        *capacity = 2 * *capacity + 256;
    *failed |= !moved;
    return moved ? moved : items;
}

// Finds the positions that the bands of some gaps hold. There are none if first > last.
INLINE void hull(const int32_t *bands, const int32_t gaps[2], int length, int *first, int *last)
{
    *first = bands ? length + 1 : 0, *last = bands ? -1 : length;
    for (int gap = gaps[0]; bands && gap <= gaps[1]; gap++)
        if (bands[2 * gap] <= bands[2 * gap + 1])
            *first = smaller(*first, bands[2 * gap]), *last = larger(*last, bands[2 * gap + 1]);
}

// SplitMix64, in [0, 1).
static __attribute__((unused)) double uniform(uint64_t *state)
{
    uint64_t z = *state += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return (double)((z ^ z >> 31) >> 11) * 0x1p-53;
}

// Each sequence has its own stream, so that threads do not change the draws.
INLINE uint64_t stream_for(uint64_t seed, int64_t number)
{
    return seed + (uint64_t)number * 0xd1342543de82ef95;
}
