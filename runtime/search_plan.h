// What Python and the searching runtimes share. cffi reads this file too, so it holds only
// declarations.

// Stretches of one array of codes.
typedef struct {
    const uint8_t *codes;
    const int64_t *starts, *ends;
    const int64_t *order; // The `count` windows to do, longest first.
    int64_t count;
    const int32_t *stop;
} gramc_windows;

// A chain: the weights and emission tables of each column, as the semiring's `real`.
typedef struct {
    const void *weights, *tables;
    int32_t columns;
    double floor; // For seeds, in the semiring's units.
} gramc_chain;

// Derivations that start in a tile of positions and a block of columns have reached the floor.
typedef struct {
    int32_t chain, window, position, column;
} gramc_seed;

// How a window's total, in bits, is spread over the positions where derivations start.
typedef struct {
    double bits;
    int64_t peak;
    int64_t first; // Of the mass near the peak, less than the job's `tail` lies before this.
} gramc_spread;

// Positions count from a window's start, or back from its end if it is read backwards.
typedef struct {
    gramc_windows windows;
    const gramc_chain *chains;
    int32_t chain_count, backwards;
    int32_t tile;
    int32_t near; // In tiles.
    double tail;
    gramc_spread *spreads; // By window, for one chain. If null, seeds are found.
    gramc_seed *seeds;     // The caller releases them.
    int64_t seed_count;
} gramc_chain_job;

// What a scan knows of a step besides its gramc_step.
typedef struct {
    int32_t inputs, outputs, carries;
    int32_t starts[2], ends[2]; // The gaps in whose bands its spans start, and end.
    int32_t mode;               // For an entry, which of the axiom's rules leads to it.
} gramc_scan_step;

// Runs have the first columns, and never change.
typedef struct {
    const gramc_step *steps;
    const gramc_scan_step *details;
    const int32_t *slots;
    const gramc_kernel *kernels;
    const void *weights, *singles, *pairs;
    const void *entries; // The weight of each entry's spans.
    const double *runs;  // For each, the bits of the empty span, and of each residue.
    int32_t step_count, columns, carries, run_count, splits, gaps;
} gramc_scan;

// The span start..end of a window. Its bits are after the subtraction of `bias`.
typedef struct {
    int32_t window, start, end;
    float bits, bias;
} gramc_span;

// Arrays go by window.
typedef struct {
    gramc_windows windows;
    const int32_t *limits; // By step, the shortest and longest span.
    int32_t longest;
    const int32_t *bands;           // If not null, each gap's first and last position.
    int32_t strict;                 // Whether nothing may lie beyond them, though it costs nothing.
    int32_t holds_start, holds_end; // Whether spans must reach these ends of their window.
    uint32_t modes;                 // A bit for each of the axiom's rules that they may use.
    const double *thresholds;
    // Spans lose bits for their composition, with these odds: by code, each residue's share in it.
    double bias_odds;
    const double *shares, *background;
    // If not null, another null model: its bits beside each code, and the grammar's own by code.
    const float *null_bits, *own_null_bits;
    uint8_t *unsure;   // Set where the semiring's range was too small.
    gramc_span *spans; // The caller releases them.
    int64_t span_count;
} gramc_scan_job;
