// Integers modulo a prime below 2^26, a different one in each lane, held exactly in float64.

// Returns the residue nearest zero, give or take one modulus, of an integer below 2^52.
INLINE vector reduced(vector x, vector modulus, vector inverse)
{
    const vector nearest = (x * inverse + 0x1.8p52) - 0x1.8p52;
    return x - nearest * modulus;
}
