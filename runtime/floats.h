// Exponents, and the floating-point mode. Needs vector.h.

#if REAL_BYTES == 4
#define WIDEST 126 // Normal numbers lie within 2^-WIDEST and 2^WIDEST.
#else
#define WIDEST 1022
#endif

#if SCALED
#define FROM_BITS(x) __builtin_exp2(x)
#define TO_BITS(x) __builtin_log2(x)
#else
#define FROM_BITS(x) (x)
#define TO_BITS(x) (x)
#endif

INLINE real power_of_two(int exponent)
{
    const int64_t bits = (int64_t)(exponent + 1023) << 52;
    double x;
    __builtin_memcpy(&x, &bits, sizeof x);
    return (real)x;
}

// Denormal numbers are up to a hundred times slower. Returns the mode to restore.
INLINE uint64_t set_float_mode(uint64_t keep, uint64_t set)
{
    uint64_t old = 0;
#if defined(__x86_64__)
#define FLUSH_DENORMALS 0x8040
    uint32_t mode;
    __asm__ volatile("stmxcsr %0" : "=m"(mode) : : "memory");
    old = mode;
    mode = (uint32_t)((old & keep) | set);
    __asm__ volatile("ldmxcsr %0" : : "m"(mode) : "memory");
#elif defined(__aarch64__)
#define FLUSH_DENORMALS (1 << 24)
    __asm__ volatile("mrs %0, fpcr" : "=r"(old) : : "memory");
    __asm__ volatile("msr fpcr, %0" : : "r"((old & keep) | set) : "memory");
#else
#define FLUSH_DENORMALS 0
    (void)keep, (void)set;
#endif
    return old;
}
#define flush_denormals() set_float_mode(~(uint64_t)0, FLUSH_DENORMALS)
#define restore_float_mode(mode) set_float_mode(0, mode)
