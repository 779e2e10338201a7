/* From a patch's codes to the second look's outputs. This file takes the place of the portable one. */
#include "simd.h"

#define MAX_LAYERS 6
#define MAX_WIDTH (LOOK_BLOCKS * LOOK_WIDTH) /* of any layer */
#define MOST_ACTIVE 127
#define CODE_VALUES 16
#define GROUP 16 /* outputs that are summed together */

/* For each group of outputs and each pair of inputs, the two weights of every output in turn. */
static const v128_t *unpacked[MAX_LAYERS];
static int16_t __attribute__((aligned(16))) activations[2][MAX_WIDTH];
static int32_t results[MAX_WIDTH];

static int weight_of(const bitspot_layer *layer, int last, int input, int output)
{
    if (last)
        return output < layer->outputs ? ((const int8_t *)layer->weights)[output * layer->inputs + input] : 0;
    const uint32_t word =
        ((const uint32_t *)layer->weights)[2 * (output / 16 * layer->inputs + input) + output / 8 % 2];
    return (int)(word >> (output % 8 / 2 * 4 + output % 2 * 16) & 15) - 8;
}

void simd_unpack_network(const bitspot_look *look)
{
    for (int index = 0; index < look->layer_count; index++) {
        const bitspot_layer *layer = look->layers + index;
        int16_t *out = simd_take((size_t)(layer->outputs + GROUP) * layer->inputs * sizeof *out);
        unpacked[index] = (const v128_t *)out;
        for (int group = 0; group < layer->outputs; group += GROUP)
            for (int input = 0; input < layer->inputs; input += 2)
                for (int i = 0; i < 2 * GROUP; i++)
                    *out++ = (int16_t)weight_of(layer, index == look->layer_count - 1, input + i % 2,
                                                group + i / 2);
    }
}

/* The sums of a table entry's low and high nibbles. */
typedef struct {
    v128_t lows, highs;
} nibbles;

static inline nibbles add_entry(nibbles sums, const uint32_t *table, int lookup, int code)
{
    const v128_t entry = wasm_v128_load(table + 4 * (lookup * CODE_VALUES + code));
    const v128_t mask = wasm_i8x16_const_splat(15);
    return (nibbles){wasm_i8x16_add(sums.lows, wasm_v128_and(entry, mask)),
                     wasm_i8x16_add(sums.highs, wasm_v128_and(wasm_u16x8_shr(entry, 4), mask))};
}

static inline void widen_into(v128_t *sums, nibbles bytes)
{
    const v128_t first = wasm_i32x4_shuffle(bytes.lows, bytes.highs, 0, 4, 1, 5);
    const v128_t second = wasm_i32x4_shuffle(bytes.lows, bytes.highs, 2, 6, 3, 7);
    sums[0] = wasm_i16x8_add(sums[0], wasm_u16x8_extend_low_u8x16(first));
    sums[1] = wasm_i16x8_add(sums[1], wasm_u16x8_extend_high_u8x16(first));
    sums[2] = wasm_i16x8_add(sums[2], wasm_u16x8_extend_low_u8x16(second));
    sums[3] = wasm_i16x8_add(sums[3], wasm_u16x8_extend_high_u8x16(second));
}

static inline v128_t limit(v128_t values)
{
    return wasm_i16x8_min(wasm_i16x8_max(values, wasm_i16x8_const_splat(0)),
                          wasm_i16x8_const_splat(MOST_ACTIVE));
}

static void sum_blocks(const bitspot_look *look, const bitspot_desk *desk, int16_t *out)
{
    const nibbles none = {wasm_i8x16_const_splat(0), wasm_i8x16_const_splat(0)};
    v128_t start[4];
    for (int i = 0; i < 4; i++) {
        const v128_t biases =
            wasm_i16x8_sub(wasm_v128_load(look->biases + 4 * i), wasm_i16x8_const_splat(0x4000));
        start[i] = wasm_i16x8_shuffle(biases, biases, 0, 2, 1, 3, 4, 6, 5, 7);
    }
    for (int whole = 0; whole < 2; whole++)
        widen_into(start, add_entry(none, look->table, look->lookups + whole, desk->whole_codes[whole]));
    const int lookups = (look->grey_planes + 1 + look->colour_planes) * look->block * look->block;
    for (int block = 0; block < LOOK_BLOCKS; block++, out += LOOK_WIDTH) {
        const uint8_t *codes = (const uint8_t *)(desk->codes + block % 16 * lookups) + block / 16;
        v128_t sums[4] = {start[0], start[1], start[2], start[3]};
        for (int i = 0; i < lookups;) {
            nibbles bytes = none;
            for (const int end = least(i + look->safe_lookups, lookups); i < end; i++)
                bytes = add_entry(bytes, look->table, i, codes[4 * i] >> 4);
            widen_into(sums, bytes);
        }
        for (int i = 0; i < 4; i++) wasm_v128_store(out + 8 * i, limit(sums[i]));
    }
}

/* Write the shifted sums of products for GROUP outputs. */
static inline void multiply(const bitspot_layer *layer, const int16_t *input, const v128_t *weights,
                            v128_t *sums)
{
    for (int i = 0; i < 4; i++) sums[i] = wasm_i32x4_splat(1 << layer->shift >> 1);
    for (const int16_t *end = input + layer->inputs; input != end; input += 4, weights += 8) {
        const v128_t first = wasm_v128_load32_splat(input), second = wasm_v128_load32_splat(input + 2);
        for (int i = 0; i < 4; i++)
            sums[i] = wasm_i32x4_add(sums[i], wasm_i32x4_add(wasm_i32x4_dot_i16x8(first, weights[i]),
                                                             wasm_i32x4_dot_i16x8(second, weights[4 + i])));
    }
    for (int i = 0; i < 4; i++) sums[i] = wasm_i32x4_shr(sums[i], layer->shift);
}

const int32_t *bitspot_run_network(const bitspot_look *look, const bitspot_desk *desk)
{
    sum_blocks(look, desk, activations[0]);
    for (int index = 0; index < look->layer_count; index++) {
        const bitspot_layer *layer = look->layers + index;
        const int16_t *inputs = activations[index % 2];
        int16_t *out = activations[1 - index % 2];
        for (int run = 0; run < layer->runs; run++, inputs += layer->inputs)
            for (int group = 0; group < layer->outputs; group += GROUP, out += GROUP) {
                v128_t sums[4];
                multiply(layer, inputs, unpacked[index] + group / 8 * layer->inputs, sums);
                /* The last group may read past the biases, for outputs that nothing uses. */
                for (int i = 0; i < 4; i++)
                    sums[i] = wasm_i32x4_add(sums[i], wasm_i32x4_load16x4(layer->biases + group + 4 * i));
                if (index == look->layer_count - 1)
                    for (int i = 0; i < 4; i++) wasm_v128_store(results + group + 4 * i, sums[i]);
                else
                    for (int i = 0; i < 2; i++)
                        wasm_v128_store(out + 8 * i,
                                        limit(wasm_i16x8_narrow_i32x4(sums[2 * i], sums[2 * i + 1])));
            }
    }
    return results;
}
