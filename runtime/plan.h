// What Python and the runtime share. cffi reads this file too, so it holds only declarations.

// One call of a kernel (action >= 0), or of one of the runtime's own actions.
typedef struct {
    int32_t action;
    int32_t anchored; // Needed only on spans that end where the query does.
    int32_t node;     // The node that one of the runtime's actions reads or writes.
    // Where the step's share starts in each of these.
    int32_t slots, weights, singles, pairs, carries, rows;
} gramc_step;

typedef struct {
    int32_t first_step, end_step;
    int32_t carries, rows; // How many of each its steps use.
} gramc_phase;

struct strip;
typedef void (*gramc_kernel)(const struct strip *, const gramc_step *);

// A model: the schedule of its kernels, and their parameters as the semiring's `real`.
typedef struct {
    const gramc_phase *phases;
    const gramc_step *steps;
    const int32_t *slots;
    const gramc_kernel *kernels;
    const void *weights, *singles, *pairs;
    const int32_t *single_labels, *pair_labels; // If emissions have labels.
    const double *slack; // By node, or null if values have no bound: see scaling.h.
    double most_slack;
    double flushes; // Times the length, bounds the error that a phase adds, in smallest numbers.
    int32_t phase_count, columns, tables, root, root_column;
    double offset; // The bits that stored values leave out.
} gramc_plan;

// A batch that any number of threads work through, each with a workspace of its own.
typedef struct {
    const uint8_t *codes;
    const int64_t *offsets;          // Sequence k is codes[offsets[k]] up to codes[offsets[k + 1]].
    const int32_t *lowest, *highest; // Beside the codes, the labels that constrained kernels allow.
    const int64_t *order;            // The `count` sequences to do, longest first.
    int64_t count;
    int64_t next; // The first of them that no thread has taken.
    int32_t stop; // Set it to end the job early.
    double *bits; // By sequence. NaN where the semiring's range was too small to be sure.
} gramc_job;

// The circuit, for finding derivations. A sentinel node ends the last node's edges.
typedef struct {
    int32_t kind, first_edge, phase, column, table, rows;
    int32_t left_label, right_label; // Of the residues that it scores, or -1.
} gramc_node;

// An edge's marks run from `before` to `after` in front of its child, and on to `end` behind it.
typedef struct {
    int32_t child, before, after, end;
} gramc_edge;

typedef struct {
    const gramc_plan *keeping; // The plan again, but with a column for every node.
    int32_t whole;             // Whether it keeps every strip of every phase.
    const gramc_node *nodes;
    const gramc_edge *edges; // The first leads to the root.
    const void *weights;     // By edge.
    const int32_t *marks;
    int32_t draws; // Derivations for each sequence: the best ones in order, or samples.
    uint64_t seed;
    // By sequence: rule numbers in leftmost order, with -1 after each derivation. The caller
    // releases them. Null if there is no derivation, or no memory.
    int32_t **rules;
    int64_t *sizes;
    // If not null, takes the place of the rules: for each sequence, each draw's label of each
    // residue.
    int32_t *labels;
} gramc_tracing;

// A library's entry points. Workspaces are aligned to 64 bytes; `length` is the longest query's.
typedef struct {
    int64_t (*workspace)(const gramc_plan *, const gramc_tracing *, int64_t length);
    void (*score)(const gramc_plan *, gramc_job *, void *workspace);
    void (*trace)(const gramc_plan *, const gramc_tracing *, gramc_job *, void *workspace);
    // Job item k gives each lane its own modulus, and replaces it by the value at `length`.
    void (*count)(const gramc_plan *, int64_t length, gramc_job *, void *workspace);
    // Takes a gramc_blocks, a gramc_block_job and a gramc_pool. Returns 0 if memory ran out.
    int (*blocks)(const void *plan, void *job, void *pool);
    // Takes a gramc_scan and its job, or a gramc_chain_job alone. Returns 0 if memory ran out.
    int (*search)(const void *plan, void *job);
    // For a gramc_linear or gramc_chart: the bytes of workspace for a task and a length, and a
    // gramc_parser_job, which returns 0 if memory ran out.
    int64_t (*room)(const void *plan, int task, int64_t length);
    int (*parse)(const void *plan, void *job, void *workspace);
    void (*release)(void *); // Frees what `trace` or `search` returned, or all that a pool holds.
} gramc_driver;
