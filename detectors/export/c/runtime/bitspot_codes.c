/* From rows of pixels to rows of 4-bit codes, four pixels at a time. */
#include "bitspot_internal.h"

/* exceeds(a, b, bias_for(threshold)) has the top bit of each byte set where a - b > threshold.
 * average(a, b) is that of each byte, rounded up. */
#if defined(__ARM_FEATURE_SIMD32) && defined(__GNUC__) /* Cortex-M4, M7, M33 */
static inline uint32_t bias_for(uint32_t threshold) { return (255 - threshold) * EACH_BYTE; }

static inline uint32_t exceeds(uint32_t a, uint32_t b, uint32_t bias)
{
    __asm__("uqsub8 %0, %0, %1" : "+r"(a) : "r"(b));
    __asm__("uhadd8 %0, %0, %1" : "+r"(a) : "r"(bias));
    return a & TOP_BITS;
}

static inline uint32_t average(uint32_t a, uint32_t b)
{
    __asm__("uhadd8 %0, %1, %2" : "=r"(a) : "r"(~a), "r"(~b));
    return ~a;
}
#else
static inline uint32_t bias_for(uint32_t threshold) { return (0x7FFF - threshold) * 0x00010001u; }

static inline uint32_t exceeds(uint32_t a, uint32_t b, uint32_t bias)
{
    const uint32_t even = bias + (a & EVEN_BYTES) - (b & EVEN_BYTES);
    const uint32_t odd = bias + (a >> 8 & EVEN_BYTES) - (b >> 8 & EVEN_BYTES);
    return (even & 0x80008000u) >> 8 | (odd & 0x80008000u);
}

static inline uint32_t average(uint32_t a, uint32_t b) { return (a | b) - ((a ^ b) >> 1 & ~TOP_BITS); }
#endif

static inline uint32_t blur(uint32_t before, uint32_t middle, uint32_t after)
{
    return average(average(before, after), middle);
}

void bitspot_smooth_row(uint32_t *const *three_rows, int words, uint32_t *out)
{
    const uint32_t *a = three_rows[0], *b = three_rows[1], *c = three_rows[2];
    uint32_t left = blur(a[0], b[0], c[0]), middle = blur(a[1], b[1], c[1]);
    for (int i = 2; i < words; i++) {
        const uint32_t right = blur(a[i], b[i], c[i]);
        out[i - 1] = blur(left, middle, right);
        left = middle;
        middle = right;
    }
}

#define COMPARISON(n)                                               \
    const uint32_t *a##n = lines[bits[n].a_row] + bits[n].a_column; \
    const uint32_t *b##n = lines[bits[n].b_row] + bits[n].b_column; \
    const uint32_t bias##n = bias_for(bits[n].threshold)

NOT_INLINED static void encode_plane(const bitspot_comparison *bits, uint32_t *const *lines,
                                     size_t strip_bytes, size_t column_bytes, uint8_t *out)
{
    COMPARISON(0);
    COMPARISON(1);
    COMPARISON(2);
    COMPARISON(3);
    const uint8_t *end = out + strip_bytes;
    do {
        uint32_t codes = exceeds(*a0++, *b0++, bias0);
        codes = codes >> 1 | exceeds(*a1++, *b1++, bias1);
        codes = codes >> 1 | exceeds(*a2++, *b2++, bias2);
        codes = codes >> 1 | exceeds(*a3++, *b3++, bias3);
        codes = codes >> 4 | codes >> 16; /* strips 0 and 2 share a byte, and so do 1 and 3 */
        out[0] = (uint8_t)codes;
        out[strip_bytes] = (uint8_t)(codes >> 8);
        out += column_bytes;
    } while (out != end);
}

void bitspot_encode_row(const bitspot_model *model, uint32_t *const *lines, int quads, uint8_t *codes)
{
    const size_t plane_bytes = model->window_height + BLOCK_ROWS - 1u;
    const size_t column_bytes = model->plane_count * plane_bytes, strip_bytes = (size_t)quads * column_bytes;
    const size_t run_on = (model->window_width - 1u) * column_bytes;
    for (int plane = 0; plane < model->plane_count; plane++, codes += plane_bytes) {
        encode_plane(model->comparisons + 4 * plane, lines, strip_bytes, column_bytes, codes);
        /* The left half's last windows reach into the right half. */
        uint8_t *copy = codes + 2 * strip_bytes;
        for (size_t i = 0; i != run_on; i += column_bytes) copy[i] = codes[i] >> 4;
    }
}
