/* Kernels for WebAssembly's 16-byte vectors. Memory is plentiful here, so octaves are kept whole and
 * a code has a byte to itself. Kernels work in whole vectors, and every buffer has slack for that. */
#ifndef SIMD_H
#define SIMD_H

#include <wasm_simd128.h>

#include "bitspot_internal.h"

#define LANES 16
#define STAGE 8 /* cells between two bounds */
#define SLACK 64

/* Memory is a stack. `simd_release` frees all that was taken since `simd_take(0)` returned `mark`. */
void *simd_take(size_t bytes);
void simd_release(void *mark);

typedef struct {
    const uint8_t *pixels;
    int width, height;
    size_t stride;
} simd_image;

/* Eight pixels of a level's row, whose sources lie within one vector. */
typedef struct {
    v128_t places[3], weights[3];
    int start;
} simd_taps;

typedef struct {
    simd_image source;
    int ratio, columns;
    simd_taps *taps;
    uint8_t *blended;
} simd_level;

/* For the frames that the wrapper makes: upright, and grey, RGB or RGBA. */
simd_image simd_grey(const bitspot_view *view);
void simd_read_colours(bitspot_search *search); /* only for RGBA */

simd_image simd_halve(simd_image image);
simd_level simd_start_level(simd_image source, int ratio, int left, int columns);
void simd_level_row(const simd_level *level, int y, uint8_t *out);

/* Reuse the oldest of `count` line buffers as the newest, and return it. */
uint8_t *simd_roll(uint8_t **lines, int count);
void simd_smooth_row(uint8_t *const *three_rows, int columns, uint8_t *out);
void simd_encode_row(const bitspot_comparison *bits, uint8_t *const *lines, int columns, uint8_t *out);
/* Write colour plane i if bit i of `planes` is set. */
void simd_colour_row(const uint8_t *colours, const uint16_t *places, int columns, int planes,
                     size_t plane_bytes, uint8_t *out);

typedef struct {
    v128_t votes[STAGE];     /* for each code */
    uint32_t offsets[STAGE]; /* of each cell's code from its window's first */
    v128_t rise;             /* of the bound since the stage before */
} simd_stage;

/* Score LANES neighbouring windows. A cell's votes are a table of 16 bytes, so one shuffle serves them all.
 * Return the bits of `alive` whose windows meet every bound, and write their margins over the last one. */
static inline uint32_t simd_score(const simd_stage *stage, const simd_stage *end, const uint8_t *codes,
                                  uint32_t alive, int16_t *margins)
{
    v128_t left = wasm_i16x8_const_splat(0), right = left;
    do {
        v128_t tally = wasm_i8x16_const_splat(0);
#pragma clang loop unroll(full)
        for (int cell = 0; cell < STAGE; cell++) {
            const v128_t seen = wasm_v128_load(codes + stage->offsets[cell]);
            tally = wasm_i8x16_add(tally, wasm_i8x16_swizzle(stage->votes[cell], seen));
        }
        left = wasm_i16x8_add(wasm_i16x8_sub(left, stage->rise), wasm_u16x8_extend_low_u8x16(tally));
        right = wasm_i16x8_add(wasm_i16x8_sub(right, stage->rise), wasm_u16x8_extend_high_u8x16(tally));
        alive &= ~wasm_i8x16_bitmask(wasm_i8x16_narrow_i16x8(left, right));
        if (!alive) return 0;
    } while (++stage != end);
    wasm_v128_store(margins, left);
    wasm_v128_store(margins + 8, right);
    return alive;
}

/* Call this once. The memory that it takes must never be released. */
void simd_unpack_network(const bitspot_look *look);

#endif
