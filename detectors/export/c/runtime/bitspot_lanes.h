/* Arithmetic on the four bytes of a word, with the DSP instructions of a Cortex-M4, M7 or M33 if it has them.
 *
 * average(a, b) is rounded up. add_bytes(a, b) stops at 255, and subtract_bytes(a, b) at 0.
 * greater(a, b) has the top bit of each byte set where a > b; its other bits mean nothing.
 * add_even(sums, a) and add_odd(sums, a) add two of a's bytes to the halves of `sums`.
 * pack_even(a, b) has a's even bytes and then b's, whose odd bytes must be 0.
 * add_distances(sum, a, b) adds the four absolute differences.
 * limit_halves(a) takes 0x4000 from each half, and limits it to 0..127. */
#ifndef BITSPOT_LANES_H
#define BITSPOT_LANES_H

#include "bitspot_internal.h"

#if defined(__ARM_FEATURE_SIMD32) && defined(__GNUC__)
#define DEFINE_INSTRUCTION(name, text)                  \
    static inline uint32_t name(uint32_t a, uint32_t b) \
    {                                                   \
        uint32_t result;                                \
        __asm__(text : "=r"(result) : "r"(a), "r"(b));  \
        return result;                                  \
    }
DEFINE_INSTRUCTION(add_bytes, "uqadd8 %0, %1, %2")
DEFINE_INSTRUCTION(subtract_bytes, "uqsub8 %0, %1, %2")
DEFINE_INSTRUCTION(greater, "uhsub8 %0, %2, %1")
DEFINE_INSTRUCTION(average_down, "uhadd8 %0, %1, %2")
DEFINE_INSTRUCTION(add_even, "uxtab16 %0, %1, %2")
DEFINE_INSTRUCTION(add_odd, "uxtab16 %0, %1, %2, ror #8")
DEFINE_INSTRUCTION(low_halves, "pkhbt %0, %1, %2, lsl #16")

static inline uint32_t average(uint32_t a, uint32_t b) { return ~average_down(~a, ~b); }

static inline uint32_t add_distances(uint32_t sum, uint32_t a, uint32_t b)
{
    __asm__("usada8 %0, %1, %2, %0" : "+r"(sum) : "r"(a), "r"(b));
    return sum;
}

static inline uint32_t limit_halves(uint32_t a)
{
    __asm__("uqsub16 %0, %0, %1\n\tusat16 %0, #7, %0" : "+r"(a) : "r"(0x40004000));
    return a;
}
#else
static inline uint32_t low_halves(uint32_t a, uint32_t b) { return (a & 0xFFFF) | b << 16; }

static inline uint32_t average(uint32_t a, uint32_t b) { return (a | b) - ((a ^ b) >> 1 & ~TOP_BITS); }

static inline uint32_t greater(uint32_t a, uint32_t b) { return (a & ~b) + ((a ^ ~b) >> 1 & ~TOP_BITS); }

static inline uint32_t subtract_bytes(uint32_t a, uint32_t b)
{
    const uint32_t tops = greater(a, b) & TOP_BITS, kept = (tops << 1) - (tops >> 7);
    return (a & kept) - (b & kept);
}

static inline uint32_t add_bytes(uint32_t a, uint32_t b) { return ~subtract_bytes(~a, b); }

static inline uint32_t add_even(uint32_t sums, uint32_t a) { return sums + (a & EVEN_BYTES); }

static inline uint32_t add_odd(uint32_t sums, uint32_t a) { return sums + (a >> 8 & EVEN_BYTES); }

static inline uint32_t add_distances(uint32_t sum, uint32_t a, uint32_t b)
{
    const uint32_t distances = subtract_bytes(a, b) | subtract_bytes(b, a);
    return sum + (add_odd(distances & EVEN_BYTES, distances) * 0x10001u >> 16);
}

static inline uint32_t limit_halves(uint32_t a)
{
    return (uint32_t)(clamp((int)(a & 0xFFFF) - 0x4000, 0, 127) | clamp((int)(a >> 16) - 0x4000, 0, 127) << 16);
}
#endif

static inline uint32_t pack_even(uint32_t a, uint32_t b) { return low_halves(a | a >> 8, b | b >> 8); }

#endif
