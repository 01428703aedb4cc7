// What Python and the banded runtime share. cffi reads this file too, so it holds only
// declarations.

// One kernel, or one split (kernel -1), on one block of spans.
typedef struct {
    int32_t kernel;
    // The gaps in whose bands its spans start, from the first to the last, and those they end in.
    int32_t starts[2], ends[2];
    int32_t free_start, free_end;    // If not, spans start, or end, where the query does.
    int32_t emits_left, emits_right; // If so, some nodes lie one residue further in.
    int32_t first_slot, inputs, slots, outputs;
    int32_t weights, singles, pairs;
    int32_t marked_gap; // The gap whose band its marked slots give, or -1.
} gramc_block_step;

// One of a step's values: an input (kind -1), or a node. A sentinel ends the last one's ranges.
typedef struct {
    int32_t kind;
    int32_t place; // Among the step's outputs, or its complement among the other slots.
    int32_t first_edge, first_reader;
    int32_t left_label, right_label, marked;
    int32_t step;
    int32_t source; // For an input, the slot that it copies, or the complement of a run's number.
    int32_t tally;  // Where the counts of its emission table start, or -1.
} gramc_block_slot;

// Any residues with one label, which score `first` and then `each` bits. EMPTY is a run too.
typedef struct {
    double first, each, ratio; // The ratio is 2^each.
    int32_t label;
} gramc_run;

// The last step is the root: one sum, whose inputs are the model's modes.
typedef struct {
    const gramc_block_step *steps;
    const gramc_block_slot *slots;
    const int32_t *operands; // By edge, a slot of the same step.
    const int32_t *readers;  // The input slots that copy each slot.
    const gramc_run *runs;
    const gramc_kernel *kernels; // Each shape's own, then its reversed one.
    const void *weights, *singles, *pairs, *edge_weights;
    const int32_t *single_labels, *pair_labels;
    int32_t step_count, gaps;
    int32_t tallies;   // The counts: one for each edge, and then those of the emission tables.
    int32_t labels;    // Runs pool their posteriors under label 0, which nothing else has.
    int32_t best_mode; // Whether the root takes its best input, and not their sum.
    double offset;
} gramc_blocks;

// Free memory by size class, which one thread keeps from one job to the next.
typedef struct {
    void *free[256];
    int64_t idle, busy;
} gramc_pool;

enum gramc_block_task { GRAMC_MEASURE, GRAMC_SCORE, GRAMC_BANDS, GRAMC_OUTSIDE, GRAMC_TRACE };

// Arrays go by sequence, or beside the codes.
typedef struct {
    int32_t task;
    const uint8_t *codes;
    const int64_t *offsets, *order;
    int64_t count;
    const int32_t *stop;
    // Bytes of values to keep, beyond which they are recomputed: `budget`, or for a sequence with
    // large blocks up to `ceiling`.
    int64_t budget, ceiling;
    // The first and last position of each gap: read if `banded`, and written by GRAMC_BANDS.
    int32_t *bands;
    const int32_t *open; // The last gap that may lie before the query, and the first after it.
    const uint8_t *banded;
    double tau;
    double *bits;   // NaN where the semiring's range was too small to be sure.
    int32_t *modes; // The root's input that is taken. Where it is not -1 already, it is imposed.
    int64_t
        *sizes; // From GRAMC_MEASURE: the bytes of all blocks, of the largest, and the posteriors.
    void *posteriors; // By label and position, as the semiring's `real`, if not null.
    const int64_t *posterior_offsets;
    int32_t *ranges; // From GRAMC_MEASURE: each label's first position there, and how many it has.
    double *counts;  // If not null, expected uses are added to it, unless the bits are NaN.
    const double *sequence_weights; // If not null, they multiply the counts.
    uint64_t seed;
    int64_t first_number; // Of the first sequence among all, for its random numbers.
    int32_t *labels;
    float *confidence;
} gramc_block_job;
