// The sum of two float64 vectors that hold logarithms to base 2, with an error below 1e-12 bit.

static __attribute__((noinline, unused)) vector log_add_near(vector high, vector low,
                                                             integers matters)
{
    const vector gap = blend(matters, low - blend(matters, high, broadcast(0)), broadcast(-64));

    // 2^gap is a whole power of two, built from its bits, times a Taylor series.
    const vector biased = gap + (0x1p52 + 1023), rest = (gap - (biased - (0x1p52 + 1023))) * LN2;
    integers exponent;
    vector whole, power = broadcast(1);
    COPY(&exponent, &biased);
    exponent = (exponent & 0x7ff) << 52;
    COPY(&whole, &exponent);
    UNROLLED_FOR(int k = 10; k > 0; k--)
        power = 1 + power * (rest * (1.0 / k));
    power *= whole;

    // ln(1 + y) = 2 atanh(y / (2 + y)), whose argument is at most a third.
    const vector z = power / (2 + power);
    vector series = broadcast(0);
    UNROLLED_FOR(int k = 23; k > 0; k -= 2)
        series = 1.0 / k + series * (z * z);
    return high + series * z * (2 / LN2);
}

// Most terms of a long sum are too small to change it.
INLINE vector log_add(vector a, vector b)
{
    const vector high = maximum(a, b), low = blend((integers)(a > b), b, a);
    const integers matters = (integers)(low > high - 44);
    return any(matters) ? log_add_near(high, low, matters) : high;
}
