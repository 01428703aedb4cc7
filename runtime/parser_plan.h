// What Python shares with the layouts of grammars with lookups. cffi reads this file too, so it
// holds only declarations.

// Rows of weights, one of which each position picks: see gramc/compiler/lookups.py.
typedef struct {
    const int32_t *keys, *right_keys; // Beside the codes. Two positions add theirs.
    const double *values;
    double *counts; // They lie as the values, if the job has counts.
    intptr_t columns;
} gramc_track;

typedef struct {
    int32_t track, column;
} gramc_lookup;

enum gramc_parser_task { GRAMC_PARSER_SCORE, GRAMC_PARSER_OUTSIDE, GRAMC_PARSER_TRACE };

typedef struct {
    int32_t task;
    const int64_t *offsets, *order;
    int64_t count, positions;
    const int32_t *stop;
    const gramc_track *tracks;
    const double *weights; // By slot, aligned to 64 bytes.
    double *bits;          // By sequence. NaN where the semiring's range was too small to be sure.

    double *counts;                 // If not null, they lie as the weights, and are added to.
    const double *sequence_weights; // If not null, they multiply the counts.
    int32_t spoilt;                 // Set if a sequence whose bits are NaN has added to them.
    double *posteriors;             // If not null, by position and label.

    int32_t draws;
    uint64_t seed;
    int64_t first_number; // Of the first sequence among all, for its random numbers.
    int32_t *labels;      // By draw and position.
    int32_t *rules;       // All derivations, each in leftmost order.
    int64_t rule_count;   // The room there, which is replaced by the room that they need.
    int64_t *spans;       // By sequence and draw, where its rules start and end.
} gramc_parser_job;

// A right-linear grammar, for finding derivations. The rest of it is compiled in.
typedef struct {
    int32_t child, rule;
} gramc_choice;

typedef struct {
    int32_t child, label; // Both are -1 for a sum.
} gramc_onward;

typedef struct {
    const int32_t *first_edges;  // By node, and one more.
    const gramc_choice *choices; // By edge, whose number is its slot.
    const gramc_onward *onward;  // By node.
} gramc_linear;

// A circuit. Nodes follow those that they read on the same span, and a sentinel ends their ranges.
typedef struct {
    int32_t kind, nullable;
    int32_t left, right; // The sites that it scores at the start and the end of a span, or -1.
    int32_t first_edge, first_lookup, first_reader;
} gramc_chart_node;

// A split that reads a node, and the split's other operand.
typedef struct {
    int32_t split, other, other_is_left;
} gramc_reader;

// A terminal. A sentinel ends the last one's lookups.
typedef struct {
    int32_t label, first_lookup;
} gramc_site;

typedef struct {
    const gramc_chart_node *nodes;
    const gramc_edge *edges; // The first leads to the root. An edge's number is its slot.
    const int32_t *marks;
    const gramc_reader *readers;
    const gramc_site *sites;
    const gramc_lookup *lookups;
    int32_t node_count, site_count, labels;
} gramc_chart;
