/* From a patch's codes to the second look's outputs. Weights are nibbles, and a word adds up several at once. */
#include "bitspot_lanes.h"

#define LOW_NIBBLES 0x0F0F0F0Fu
#define CODE_WORDS 64 /* of the table, for a code's 16 values */
#define MOST_ACTIVE 127
#define FOUR_TIMES(step) step(0) step(1) step(2) step(3)

/* Add a table word's eight numbers, given as the bytes of two words, to four words of halves. */
#define WIDEN(to, from, lows, highs)        \
    (to)[0] = add_even((from)[0], lows);    \
    (to)[1] = add_odd((from)[1], lows);     \
    (to)[2] = add_even((from)[2], highs);   \
    (to)[3] = add_odd((from)[3], highs);

/* Add what the codes up to `end` look up to `from`, and write it to `to`. Codes are four bytes apart. */
NOT_INLINED static void add_lookups(const uint8_t *code, const uint8_t *end, const uint32_t *table,
                                    const uint32_t *from, uint32_t *to)
{
    /* The high nibbles are summed unmasked. The low ones that come with them are taken off afterwards. */
#define START(i) uint32_t lows##i = 0, mixed##i = 0;
#define ADD_TWO(i, j)                                                                \
    {                                                                                \
        const uint32_t first = entry[i], second = entry[j];                          \
        mixed##i += first >> 4, lows##i += first & LOW_NIBBLES;                      \
        mixed##j += second >> 4, lows##j += second & LOW_NIBBLES;                    \
        SETTLE_FOUR(mixed##i, lows##i, mixed##j, lows##j);                           \
    }
#define LOOK_UP(n)                                                                   \
    {                                                                                \
        const uint32_t *entry = (const void *)((const uint8_t *)table + code[4 * n]); \
        SETTLE(entry);                                                               \
        entry += n * CODE_WORDS;                                                     \
        ADD_TWO(0, 1) ADD_TWO(2, 3)                                                  \
    }
#define FINISH(i) WIDEN(to + 4 * i, from + 4 * i, lows##i, mixed##i - (lows##i >> 8 << 4))
    FOUR_TIMES(START)
    do {
        FOUR_TIMES(LOOK_UP)
        code += 16;
        table += 4 * CODE_WORDS;
    } while (code != end);
    FOUR_TIMES(FINISH)
}

/* Write LOOK_WIDTH bytes for each block, in Z order. */
static void sum_blocks(const bitspot_look *look, const bitspot_desk *desk, uint32_t *sums, uint32_t *out)
{
    uint32_t *start = sums + LOOK_WIDTH / 2;
    for (int whole = 0; whole < 2; whole++) {
        const uint32_t *entry = look->table + (look->lookups + whole) * CODE_WORDS + 4 * desk->whole_codes[whole];
        const uint32_t *from = whole ? start : look->biases;
        for (int i = 0; i < 4; i++) {
            WIDEN(start + 4 * i, from + 4 * i, entry[i] & LOW_NIBBLES, entry[i] >> 4 & LOW_NIBBLES)
        }
    }
    const int block_words = (look->grey_planes + 1 + look->colour_planes) * look->block * look->block;
    for (int block = 0; block < LOOK_BLOCKS; block++, out += LOOK_WIDTH / 4) {
        const uint8_t *codes = (const uint8_t *)(desk->codes + block % 16 * block_words) + block / 16;
        for (int done = 0; done < look->lookups; done += look->safe_lookups)
            add_lookups(codes + 4 * done, codes + 4 * least(done + look->safe_lookups, look->lookups),
                        look->table + done * CODE_WORDS, done ? sums : start, sums);
#define LIMIT(i) out[i] = limit_halves(sums[2 * i]) | limit_halves(sums[2 * i + 1]) << 8;
        FOUR_TIMES(LIMIT) LIMIT(4) LIMIT(5) LIMIT(6) LIMIT(7)
    }
}

/* Write the sums of products for 16 outputs, two to a word and modulo 2^32. Most inputs are 0. */
NOT_INLINED static void multiply(const uint8_t *input, const uint8_t *end, const uint32_t *weights, uint32_t *out)
{
    uint32_t mask = 0x000F000Fu;
    SETTLE(mask); /* in a register, it is applied together with a shift */
    /* The first pair is summed unmasked, and the other three are taken off afterwards. */
#define BEGIN(i) uint32_t all##i = 0, second##i = 0, third##i = 0, fourth##i = 0;
#define ADD_PRODUCTS(i, n)                           \
    {                                                \
        const uint32_t word = weights[2 * n + i];    \
        all##i += value * word;                      \
        second##i += value * (word >> 4 & mask);     \
        SETTLE(second##i);                           \
        third##i += value * (word >> 8 & mask);      \
        SETTLE(third##i);                            \
        fourth##i += value * (word >> 12 & mask);    \
        SETTLE_FOUR(all##i, second##i, third##i, fourth##i); \
    }
#define TAKE(n)                                      \
    {                                                \
        const uint32_t value = input[n];             \
        if (value) {                                 \
            ADD_PRODUCTS(0, n) ADD_PRODUCTS(1, n)    \
        }                                            \
    }
#define END(i)                                                                      \
    out[4 * i] = all##i - (second##i << 4) - (third##i << 8) - (fourth##i << 12);   \
    out[4 * i + 1] = second##i, out[4 * i + 2] = third##i, out[4 * i + 3] = fourth##i;
    BEGIN(0) BEGIN(1)
    do {
        FOUR_TIMES(TAKE)
        input += 4;
        weights += 8;
    } while (input != end);
    END(0) END(1)
}

/* Turn sums into activations, and set them back to `start`. */
NOT_INLINED static void activate(int32_t *sum, const int16_t *bias, int shift, int32_t start, uint8_t *out,
                                 const uint8_t *end)
{
    do {
        const int value = clamp(floor_shift(*sum, shift) + *bias++, 0, MOST_ACTIVE);
        *sum++ = start;
        *out++ = (uint8_t)value;
    } while (out != end);
}

/* `scratch` has eight words, and one for each output. */
static void run_hidden(const bitspot_layer *layer, const uint32_t *inputs, uint32_t *scratch, uint8_t *out)
{
    const int count = layer->safe_inputs, outputs = layer->outputs;
    int32_t *sums = (int32_t *)scratch + 8;
    const int32_t start = (1 << layer->shift >> 1) - layer->inputs / count * 0x8000;
    for (int i = 0; i < outputs; i++) sums[i] = start;
    for (int run = 0; run < layer->runs; run++, out += outputs) {
        for (int done = 0; done < layer->inputs; done += count, inputs += count / 4) {
            uint32_t total = 0;
#define COUNT(i) total = add_distances(total, four[i], 0);
            for (const uint32_t *four = inputs; four != inputs + count / 4; four += 4) {
                FOUR_TIMES(COUNT)
            }
            /* Take off the 8 in every weight, and make both halves positive. */
            const uint32_t correction = (0x8000 - 8 * total) * 0x10001u;
            for (int group = 0; group < outputs; group += 16) {
                const uint32_t *weights = (const uint32_t *)layer->weights + group / 8 * layer->inputs + 2 * done;
                multiply((const uint8_t *)inputs, (const uint8_t *)inputs + count, weights, scratch);
                for (int32_t i = 0, *sum = sums + group; i < 8; i++, sum += 2) {
                    const uint32_t pair = scratch[i] + correction;
                    sum[0] += (int32_t)(pair & 0xFFFF);
                    sum[1] += (int32_t)(pair >> 16);
                }
            }
        }
        activate(sums, layer->biases, layer->shift, start, out, out + outputs);
    }
}

const int32_t *bitspot_run_network(const bitspot_look *look, const bitspot_desk *desk)
{
    /* Layers go back and forth between two buffers. Their scratch follows the second. */
    uint32_t *inputs = desk->spare, *outputs = desk->codes, *scratch = inputs + LOOK_BLOCKS * LOOK_WIDTH / 4;
    sum_blocks(look, desk, scratch, inputs);
    const bitspot_layer *layer = look->layers;
    for (; layer != look->layers + look->layer_count - 1; layer++) {
        uint32_t *made = outputs;
        run_hidden(layer, inputs, scratch, (uint8_t *)made);
        outputs = inputs;
        inputs = made;
    }
    const int8_t *weight = layer->weights;
    int32_t *results = (int32_t *)scratch;
    for (int output = 0; output < layer->outputs; output++) {
        int32_t sum = 1 << layer->shift >> 1;
        for (const uint8_t *input = (uint8_t *)inputs, *end = input + layer->inputs; input != end;)
            sum += *weight++ * *input++;
        results[output] = floor_shift(sum, layer->shift) + layer->biases[output];
    }
    return results;
}
