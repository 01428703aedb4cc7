// What Python and sampler.c share. cffi reads this file too, so it holds only declarations.

// A choice is a rule with its residues. A symbol is a nonterminal, or the complement of a code.
typedef struct {
    const int32_t *firsts; // By nonterminal, its first choice. The others follow it.
    const double *limits;  // By choice, the running total of its nonterminal's probabilities.
    const int32_t *sizes;
    const int32_t *bodies; // By choice, `width` places that start with its symbols in reverse.
    int32_t axiom, width;
    int32_t most_steps; // For one sequence, which so has at most `most_steps` * `width` symbols.
} gramc_choices;

// Draws the sequences from number `first` on, until there are `count` or they have `enough` codes.
// Returns how many, or -1 if one takes too many steps. `stack` has room for one sequence's symbols
// and the axiom, `codes` for those and `enough`, and `offsets` for `count` + 1.
int64_t gramc_sample(const gramc_choices *grammar, uint64_t seed, int64_t first, int64_t count,
                     int64_t enough, int32_t *stack, uint8_t *codes, int64_t *offsets);
