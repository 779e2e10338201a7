/* From rows of pixels to rows of 4-bit codes, four pixels at a time. */
#include "bitspot_lanes.h"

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

static inline uint32_t add_bit(uint32_t codes, int bit, uint32_t a, uint32_t b)
{
    codes |= (greater(a, b) & TOP_BITS) >> (7 - bit);
    SETTLE(codes);
    return codes;
}

/* Strips 0 and 2 share a byte, and so do 1 and 3. */
static inline void store_codes(uint32_t codes, uint8_t *out, size_t strip_bytes)
{
    codes |= codes >> 12;
    out[0] = (uint8_t)codes;
    out[strip_bytes] = (uint8_t)(codes >> 8);
}

#define SIDE_A(n) (lines[bits[n].a_row] + bits[n].a_column)
#define SIDE_B(n) (lines[bits[n].b_row] + bits[n].b_column)
#define PARAMETERS \
    const bitspot_comparison *bits, uint32_t *const *lines, size_t strip_bytes, size_t column_bytes, uint8_t *out

/* Most planes compare four pixels with one, at one threshold, which is then applied only once. */
#define DEFINE_STAR(name, CENTRE, AROUND, shift, BIT)                                                \
    NOT_INLINED static void name(PARAMETERS)                                                         \
    {                                                                                                \
        const uint32_t *centre = CENTRE(0), threshold = bits->threshold * EACH_BYTE;                 \
        const uint32_t *p0 = AROUND(0), *p1 = AROUND(1), *p2 = AROUND(2), *p3 = AROUND(3);           \
        const uint8_t *end = out + strip_bytes;                                                      \
        do {                                                                                         \
            const uint32_t bar = shift(*centre++, threshold);                                        \
            uint32_t codes = 0;                                                                      \
            BIT(0) BIT(1) BIT(2) BIT(3)                                                              \
            store_codes(codes, out, strip_bytes);                                                    \
            out += column_bytes;                                                                     \
        } while (out != end);                                                                        \
    }
#define BRIGHTER(n) codes = add_bit(codes, n, bar, *p##n++);
#define DARKER(n) codes = add_bit(codes, n, *p##n++, bar);
DEFINE_STAR(encode_brighter, SIDE_A, SIDE_B, subtract_bytes, BRIGHTER)
DEFINE_STAR(encode_darker, SIDE_B, SIDE_A, add_bytes, DARKER)

NOT_INLINED static void encode_any(PARAMETERS)
{
#define PREPARE(n) const uint32_t *a##n = SIDE_A(n), *b##n = SIDE_B(n), bar##n = bits[n].threshold * EACH_BYTE;
#define COMPARE(n) codes = add_bit(codes, n, subtract_bytes(*a##n++, bar##n), *b##n++);
    PREPARE(0) PREPARE(1) PREPARE(2) PREPARE(3)
    const uint8_t *end = out + strip_bytes;
    do {
        uint32_t codes = 0;
        COMPARE(0) COMPARE(1) COMPARE(2) COMPARE(3)
        store_codes(codes, out, strip_bytes);
        out += column_bytes;
    } while (out != end);
}

void bitspot_encode_plane(PARAMETERS)
{
    (bits->shared == BITSPOT_SHARED_A   ? encode_brighter
     : bits->shared == BITSPOT_SHARED_B ? encode_darker
                                        : encode_any)(bits, lines, strip_bytes, column_bytes, out);
}
