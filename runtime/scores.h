// Emission scores. Needs vector.h.

// Codes below COMMON are looked up in a register. A pair table has those first, then all codes.
#define COMMON 4
#define PAIR_TABLE (COMMON * COMMON + CODES * CODES)

INLINE vector single_score(lookup from, integers code, int uncommon)
{
    return uncommon && CODES > 16 ? gather(from.table, code)
                                  : look_up(from, code, uncommon ? 16 : COMMON);
}

INLINE vector pair_score(lookup from, integers left, integers right, int uncommon)
{
    return uncommon ? gather(from.table + COMMON * COMMON, left + right * CODES)
                    : look_up(from, left + right * COMMON, COMMON * COMMON);
}
