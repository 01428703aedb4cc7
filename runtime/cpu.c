// What this processor and its operating system can run: 1 for AVX2, 2 for AVX-512 too, and 3 if
// that is on an AMD core from Zen 5 on.
int gramc_cpu(void)
{
#if defined(__x86_64__)
    unsigned a, b, c, d, enabled;
    __asm__("cpuid" : "=a"(a), "=b"(b), "=c"(c), "=d"(d) : "a"(1), "c"(0));
    const unsigned fma_osxsave_avx = 1u << 12 | 1u << 27 | 1u << 28;
    if ((c & fma_osxsave_avx) != fma_osxsave_avx)
        return 0;
    const unsigned family = (a >> 8 & 0xf) + (a >> 20 & 0xff);
    __asm__("xgetbv" : "=a"(enabled), "=d"(d) : "c"(0));
    __asm__("cpuid" : "=a"(a), "=b"(b), "=c"(c), "=d"(d) : "a"(7), "c"(0));
    if ((enabled & 0x06) != 0x06 || !(b & 1u << 5))
        return 0;
    const unsigned f_dq_bw_vl = 1u << 16 | 1u << 17 | 1u << 30 | 1u << 31;
    if ((enabled & 0xe0) != 0xe0 || (b & f_dq_bw_vl) != f_dq_bw_vl)
        return 1;
    __asm__("cpuid" : "=a"(a), "=b"(b), "=c"(c), "=d"(d) : "a"(0), "c"(0));
    return b == 0x68747541 /* "Auth", of AuthenticAMD */ && family >= 26 ? 3 : 2;
#else
    return 0;
#endif
}
