/* Octaves, and the rows of a level. */
#include "simd.h"

static v128_t halve_eight(const uint8_t *upper, const uint8_t *lower)
{
    const v128_t sums = wasm_i16x8_add(wasm_u16x8_extadd_pairwise_u8x16(wasm_v128_load(upper)),
                                       wasm_u16x8_extadd_pairwise_u8x16(wasm_v128_load(lower)));
    return wasm_u16x8_shr(wasm_i16x8_add(sums, wasm_i16x8_const_splat(2)), 2);
}

simd_image simd_halve(simd_image image)
{
    const int width = image.width / 2, height = image.height / 2;
    uint8_t *out = simd_take((size_t)(width * height));
    for (int y = 0; y < height; y++) {
        const uint8_t *upper = image.pixels + 2 * (size_t)y * image.stride, *lower = upper + image.stride;
        /* A row's last vector spills into the next row, which is written afterwards. */
        for (int x = 0; x < width; x += LANES, upper += 2 * LANES, lower += 2 * LANES)
            wasm_v128_store(out + y * width + x,
                            wasm_u8x16_narrow_i16x8(halve_eight(upper, lower),
                                                    halve_eight(upper + LANES, lower + LANES)));
    }
    return (simd_image){out, width, height, (size_t)width};
}

typedef struct {
    int first;
    int16_t weights[3];
} tap;

static tap unpacked_tap(int position, int ratio, int size)
{
    const uint32_t packed = bitspot_tap_at(position, ratio, size);
    const int16_t first = packed >> 8 & 255, second = packed & 255;
    return (tap){(int)(packed >> 16), {first, second, (int16_t)(64 - first - second)}};
}

simd_level simd_start_level(simd_image source, int ratio, int left, int columns)
{
    const int groups = (columns + LANES - 1) / LANES * 2;
    simd_taps *taps = simd_take((size_t)groups * sizeof *taps);
    for (simd_taps *group = taps; group != taps + groups; group++) {
        int16_t places[3][8], weights[3][8];
        for (int lane = 0; lane < 8; lane++) {
            const tap column = unpacked_tap(left++, ratio, source.width);
            if (!lane) group->start = column.first;
            for (int i = 0; i < 3; i++) {
                /* The high byte's index is out of range, so the shuffle widens too. */
                places[i][lane] = (int16_t)(INT16_MIN + column.first - group->start + i);
                weights[i][lane] = column.weights[i];
            }
        }
        __builtin_memcpy(group->places, places, sizeof places);
        __builtin_memcpy(group->weights, weights, sizeof weights);
    }
    return (simd_level){source, ratio, columns, taps, simd_take((size_t)source.width)};
}

static inline v128_t blend(v128_t a, v128_t b, v128_t c, const v128_t *weights)
{
    v128_t sum = wasm_i16x8_add(wasm_i16x8_mul(a, weights[0]), wasm_i16x8_const_splat(32));
    sum = wasm_i16x8_add(sum, wasm_i16x8_mul(b, weights[1]));
    return wasm_u16x8_shr(wasm_i16x8_add(sum, wasm_i16x8_mul(c, weights[2])), 6);
}

static inline v128_t blend_columns(const uint8_t *row, const simd_taps *taps)
{
    const v128_t pixels = wasm_v128_load(row + taps->start);
    return blend(wasm_i8x16_swizzle(pixels, taps->places[0]), wasm_i8x16_swizzle(pixels, taps->places[1]),
                 wasm_i8x16_swizzle(pixels, taps->places[2]), taps->weights);
}

void simd_level_row(const simd_level *level, int y, uint8_t *out)
{
    const simd_image source = level->source;
    const tap row = unpacked_tap(y, level->ratio, source.height);
    const v128_t weights[3] = {wasm_i16x8_splat(row.weights[0]), wasm_i16x8_splat(row.weights[1]),
                               wasm_i16x8_splat(row.weights[2])};
    const uint8_t *a = source.pixels + (size_t)row.first * source.stride;
    const uint8_t *b = row.weights[1] ? a + source.stride : a, *c = row.weights[2] ? b + source.stride : b;
    uint8_t *blended = level->blended;
#define BLEND_ROWS(x) \
    blend(wasm_u16x8_load8x8(a + (x)), wasm_u16x8_load8x8(b + (x)), wasm_u16x8_load8x8(c + (x)), weights)
    for (int x = 0; x < source.width; x += LANES)
        wasm_v128_store(blended + x, wasm_u8x16_narrow_i16x8(BLEND_ROWS(x), BLEND_ROWS(x + 8)));

    const simd_taps *taps = level->taps;
    for (const uint8_t *end = out + level->columns; out < end; out += LANES, taps += 2)
        wasm_v128_store(
            out, wasm_u8x16_narrow_i16x8(blend_columns(blended, taps), blend_columns(blended, taps + 1)));
}
