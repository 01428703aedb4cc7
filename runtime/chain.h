// Running chains on windows, one in each lane. Needs the prelude.
//
// A kernel takes BLOCK_COLUMNS columns through all the positions, from the window's end to its
// start, and leaves its first column's values for the block before it. Row 0 is the empty suffix.

#include "deriving.h"

typedef void (*chain_kernel)(const real *weights, const real *tables, const integers *codes,
                             vector *handed, vector *sums, int tiles, int tile);

typedef struct {
    gramc_chain_job *job;
    const int64_t *numbers;
    int count, tiles, failed;
    integers *codes;
    vector *handed, *sums;
    LIST(gramc_seed) seeds;
} group;

INLINE int window_length(const group *g, int lane)
{
    const gramc_windows *windows = &g->job->windows;
    return (int)(windows->ends[g->numbers[lane]] - windows->starts[g->numbers[lane]]);
}

// The first position of a tile, which may lie before the window.
INLINE int position_of(const group *g, int lane, int tile)
{
    return window_length(g, lane) - ((tile + 1) * g->job->tile - 1);
}

static void load_windows(group *g)
{
    const gramc_windows *windows = &g->job->windows;
    const int rows = g->tiles * g->job->tile, step = g->job->backwards ? 1 : -1;
    for (int row = 0; row < rows; row++)
        g->codes[row] = NO_RESIDUE + (integers){0};
    // A few rows at a time, so that they stay in the first-level cache.
    for (int first = 1; first < rows; first += 256)
        for (int lane = 0; lane < g->count; lane++) {
            const int64_t number = g->numbers[lane];
            const uint8_t *from =
                windows->codes + (step > 0 ? windows->starts[number] - 1 : windows->ends[number]);
            integer *to = (integer *)g->codes + lane;
            const int end = smaller(first + 256, window_length(g, lane) + 1);
            UNROLLED_FOR(ptrdiff_t row = first; row < end; row++)
                to[row * LANES] = (integer)smaller(from[row * step], ANY_RESIDUE);
        }
}

#if REAL_BYTES == 1
static void report_block(group *g, int chain, int column)
{
    const vector floor = broadcast((real)g->job->chains[chain].floor);
    for (int tile = 0; tile < g->tiles; g->sums[tile++] = ZERO)
        for (uint64_t lanes = at_least(g->sums[tile], floor); lanes; lanes &= lanes - 1) {
            const int lane = __builtin_ctzll(lanes);
            if (lane < g->count)
                PUSH(g, g->seeds,
                     (gramc_seed){chain, (int32_t)g->numbers[lane], position_of(g, lane, tile),
                                  column});
        }
}
#define report_window(g, lane) (void)0
#else
#define report_block(g, chain, column) (void)0

static void report_window(group *g, int lane)
{
    const gramc_chain_job *job = g->job;
    const real *sums = (const real *)g->sums + lane;
    const int tiles = window_length(g, lane) / job->tile + 1;
    int peak = 0, overflowed = 0;
    for (int t = 0; t < tiles; t++) {
        overflowed |= !(sums[t * LANES] < __builtin_inf());
        peak = sums[t * LANES] > sums[peak * LANES] ? t : peak;
    }
    const double top = sums[peak * LANES];
#if SCALED
#define MASS(t) (sums[(t) * LANES] / top)
#else
#define MASS(t) __builtin_exp2(sums[(t) * LANES] - top)
#endif
    double total = 0, near = 0, before = 0;
    for (int t = 0; t < tiles; t++) {
        const double mass = MASS(t);
        total += mass, near += abs(t - peak) <= job->near ? mass : 0;
    }
    int first = smaller(peak + job->near, tiles - 1);
    while (first > peak && (before += MASS(first)) < job->tail * near)
        first--;
    const double bits =
        top == LANE(ZERO, 0) ? -__builtin_inf() : TO_BITS(top) + __builtin_log2(total);
    job->spreads[g->numbers[lane]] =
        (gramc_spread){overflowed ? __builtin_inf() : bits, larger(position_of(g, lane, peak), 0),
                       larger(position_of(g, lane, first), 0)};
}
#endif

static void run_chain(group *g, chain_kernel kernel, int number)
{
    const gramc_chain *chain = g->job->chains + number;
    for (ptrdiff_t k = 0; k < (ptrdiff_t)g->tiles * g->job->tile * HANDED; k++)
        g->handed[k] = ZERO;
    for (int tile = 0; tile < g->tiles; tile++)
        g->sums[tile] = ZERO;
    for (int column = chain->columns - BLOCK_COLUMNS; column >= 0; column -= BLOCK_COLUMNS) {
        kernel((const real *)chain->weights + column * WEIGHTS,
               (const real *)chain->tables + column * TABLES * CODES, g->codes, g->handed, g->sums,
               g->tiles, g->job->tile);
        report_block(g, number, column);
    }
    for (int lane = 0; lane < g->count; lane++)
        report_window(g, lane);
}

static int run_chains(chain_kernel kernel, gramc_chain_job *job)
{
    const gramc_windows *windows = &job->windows;
    group g = {.job = job, .numbers = windows->order};
    const size_t tiles = windows->count ? (size_t)(window_length(&g, 0) / job->tile + 1) : 1;
    const size_t rows = tiles * (size_t)job->tile;
    g.codes = aligned_alloc(64, ((rows * (1 + HANDED) + tiles) * VECTOR_BYTES + 63) / 64 * 64);
    if (!g.codes)
        return 0;
    g.handed = (vector *)g.codes + rows, g.sums = g.handed + rows * HANDED;
    const uint64_t mode = flush_denormals();
#define GOING (!g.failed && !__atomic_load_n(windows->stop, __ATOMIC_RELAXED))
    for (int64_t first = 0; first < windows->count && GOING; first += LANES) {
        g.numbers = windows->order + first;
        g.count = windows->count - first < LANES ? (int)(windows->count - first) : LANES;
        g.tiles = window_length(&g, 0) / job->tile + 1;
        load_windows(&g);
        for (int chain = 0; chain < job->chain_count && GOING; chain++)
            run_chain(&g, kernel, chain);
    }
    restore_float_mode(mode);
    free(g.codes);
    job->seeds = g.seeds.items, job->seed_count = g.seeds.size;
    return !g.failed;
}
