/* From rows of pixels to rows of codes. */
#include "simd.h"

uint8_t *simd_roll(uint8_t **lines, int count)
{
    uint8_t *oldest = lines[0];
    for (int i = 1; i < count; i++) {
        lines[i - 1] = lines[i];
        lines[i] = oldest;
    }
    return oldest;
}

static inline v128_t blur(v128_t before, v128_t middle, v128_t after)
{
    return wasm_u8x16_avgr(wasm_u8x16_avgr(before, after), middle);
}

void simd_smooth_row(uint8_t *const *three_rows, int columns, uint8_t *out)
{
    const uint8_t *a = three_rows[0], *b = three_rows[1], *c = three_rows[2];
#define BLUR_DOWN(x) blur(wasm_v128_load(a + (x)), wasm_v128_load(b + (x)), wasm_v128_load(c + (x)))
    for (int x = 0; x < columns - 2; x += LANES)
        wasm_v128_store(out + x + 1, blur(BLUR_DOWN(x), BLUR_DOWN(x + 1), BLUR_DOWN(x + 2)));
}

void simd_encode_row(const bitspot_comparison *bits, uint8_t *const *lines, int columns, uint8_t *out)
{
    const uint8_t *a[4], *b[4];
    v128_t thresholds[4];
    for (int bit = 0; bit < 4; bit++) {
        a[bit] = lines[bits[bit].a_row] + bits[bit].a_column;
        b[bit] = lines[bits[bit].b_row] + bits[bit].b_column;
        thresholds[bit] = wasm_u8x16_splat(bits[bit].threshold);
    }
    for (int x = 0; x < columns; x += LANES) {
        v128_t missing = wasm_i8x16_const_splat(0); /* minus the bits that are not set */
#pragma clang loop unroll(full)
        for (int bit = 3; bit >= 0; bit--) {
            const v128_t bar = wasm_u8x16_add_sat(wasm_v128_load(b[bit] + x), thresholds[bit]);
            missing = wasm_i8x16_add(wasm_i8x16_add(missing, missing),
                                     wasm_u8x16_le(wasm_v128_load(a[bit] + x), bar));
        }
        wasm_v128_store(out + x, wasm_i8x16_add(missing, wasm_i8x16_const_splat(15)));
    }
}

void simd_colour_row(const uint8_t *colours, const uint16_t *places, int columns, int planes,
                     size_t plane_bytes, uint8_t *out)
{
    for (int x = 0; x < columns; x += LANES) {
        v128_t both = wasm_i8x16_const_splat(0);
#define TAKE(i) both = wasm_v128_load8_lane(colours + places[x + i], both, i)
#define TAKE_FOUR(i) TAKE(i), TAKE(i + 1), TAKE(i + 2), TAKE(i + 3)
        TAKE_FOUR(0), TAKE_FOUR(4), TAKE_FOUR(8), TAKE_FOUR(12);
        if (planes & 1) wasm_v128_store(out + x, wasm_v128_and(both, wasm_i8x16_const_splat(15)));
        if (planes & 2) wasm_v128_store(out + (planes & 1) * plane_bytes + x, wasm_u8x16_shr(both, 4));
    }
}
