/* Population fitness on bit-sliced samples: one uint holds one bit of a code, or of a score, for 32 samples.
 *
 * codes:  [block][cell][4 bits][16 uints]      anchor: [block][16 bits][16 uints]
 * A work-item takes LANES uints at a time, so neighbouring work-items read neighbouring memory.
 */

#define JOIN(a, b) a##b
#define WIDE(type, lanes) JOIN(type, lanes)
#if LANES == 1
typedef uint slice;
#else
typedef WIDE(uint, LANES) slice;
#endif
#define SLICES (16 / LANES) /* in a block of 512 samples */
#define UNROLL _Pragma("unroll")

/* Repack blocks of nibbles, where byte i of a cell has sample i low and sample 256 + i high. A group a block. */
kernel void slice_bits(global const uint *nibbles, int cells, global uint *codes)
{
    for (int i = get_local_id(0); i < 16 * cells; i += get_local_size(0)) {
        const size_t cell = (get_group_id(0) * cells + i / 16) * 64;
        uint4 bits = 0;
        for (int quad = 0; quad < 8; quad++) {
            const uint four = nibbles[cell + i % 8 * 8 + quad] >> (i & 8) / 2;
            /* The product lines up one bit from each byte. */
            bits |= ((uint4)four >> (uint4)(0, 1, 2, 3) & 0x01010101u) * 0x01020408u >> 24 << 4 * quad;
        }
        global uint *out = codes + cell + i % 16;
        out[0] = bits.s0, out[16] = bits.s1, out[32] = bits.s2, out[48] = bits.s3;
    }
}

#define MASKS(n) {-(n & 1u), -(n >> 1 & 1u), -(n >> 2 & 1u), -(n >> 3 & 1u)}
constant uint NIBBLE_MASKS[16][4] = {
    MASKS(0), MASKS(1), MASKS(2),  MASKS(3),  MASKS(4),  MASKS(5),  MASKS(6),  MASKS(7),
    MASKS(8), MASKS(9), MASKS(10), MASKS(11), MASKS(12), MASKS(13), MASKS(14), MASKS(15)};

/* An edit is `cell << 16 | word`. Each sample picks its bit of the word through a tree of selections. */
static inline slice votes(global const slice *block, uint edit)
{
    global const slice *code = block + (edit >> 16) * 4 * SLICES;
    slice quarter[4];
    UNROLL for (int i = 0; i < 4; i++) {
        constant uint *mask = NIBBLE_MASKS[edit >> 4 * i & 15];
        quarter[i] = bitselect(bitselect((slice)mask[0], (slice)mask[1], code[0]),
                               bitselect((slice)mask[2], (slice)mask[3], code[0]), code[SLICES]);
    }
    return bitselect(bitselect(quarter[0], quarter[1], code[2 * SLICES]),
                     bitselect(quarter[2], quarter[3], code[2 * SLICES]), code[3 * SLICES]);
}

/* Add two bits to a third, and return the carry. */
static inline slice add_bits(slice *sum, slice a, slice b)
{
    const slice carry = bitselect(a, *sum, a ^ b);
    *sum ^= a ^ b;
    return carry;
}

/* Load the anchor's scores and add the votes of some edits, a multiple of 8, modulo 65,536. */
__attribute__((always_inline)) static inline void add_edits(
    global const slice *codes, global const slice *anchor, int cells, int index,
    global const uint *edit, global const uint *end, slice score[16])
{
    global const slice *block = codes + (size_t)(index / SLICES) * cells * 4 * SLICES + index % SLICES;
    UNROLL for (int bit = 0; bit < 16; bit++)
        score[bit] = anchor[(index / SLICES * 16 + bit) * SLICES + index % SLICES];
    for (; edit < end; edit += 8) {
        slice twos[4];
        UNROLL for (int i = 0; i < 4; i++)
            twos[i] = add_bits(&score[0], votes(block, edit[2 * i]), votes(block, edit[2 * i + 1]));
        const slice fours = add_bits(&score[1], twos[0], twos[1]);
        slice carry = add_bits(&score[2], fours, add_bits(&score[1], twos[2], twos[3]));
        UNROLL for (int bit = 3; bit < 16; bit++)
            carry = add_bits(&score[bit], carry, (slice)0);
    }
}

/* The work-items of group g share the slices of GROUP_BLOCKS blocks. */
#define FOR_SLICES(index, g, samples) \
    for (int index = (g) * GROUP_BLOCKS * SLICES + get_local_id(0); \
         index < ((int)(g) + 1) * GROUP_BLOCKS * SLICES && index * 32 * LANES < samples; \
         index += get_local_size(0))

/* `edits` starts with each table's first edit and bias, and then the last table's end. */
kernel void move_anchor(global const slice *codes, global slice *anchor, int cells, int samples,
                        global const uint *edits)
{
    FOR_SLICES(index, get_group_id(1), samples) {
        slice score[16];
        add_edits(codes, anchor, cells, index, edits + edits[0], edits + edits[2], score);
        UNROLL for (int bit = 0; bit < 16; bit++)
            anchor[(index / SLICES * 16 + bit) * SLICES + index % SLICES] = score[bit];
    }
}

/* Transpose 16×16 bits twice over: row i then holds the scores of samples i and 16 + i. */
__attribute__((always_inline)) static inline void transpose(slice rows[16])
{
    UNROLL for (int stage = 0; stage < 4; stage++) {
        const int shift = 1 << stage;
        const uint mask = 0xFFFFFFFFu / ((1u << shift) + 1);
        UNROLL for (int i = 0; i < 16; i++)
            if (!(i & shift)) {
                const slice swapped = (rows[i] >> shift ^ rows[i + shift]) & mask;
                rows[i + shift] ^= swapped;
                rows[i] ^= swapped << shift;
            }
    }
}

#if !LOCAL_COUNTS
#define COUNT(score) atomic_inc(&histogram[score])
#elif ALONE
#define COUNT(score) counts[score]++
#else
#define COUNT(score) atomic_inc(&counts[score])
#endif

/* Groups are (table, run of blocks). histograms: [table][2 classes][cells + 1]. */
kernel void count_scores(global const slice *codes, global const slice *anchor, int cells, int samples,
                         global const uint *edits, int kind, global int *histograms, local int *counts)
{
    global const uint *table = edits + 2 * get_group_id(0);
    global int *histogram = histograms + (2 * get_group_id(0) + kind) * (cells + 1);
    const uint bias = table[1];
#if LOCAL_COUNTS
    for (int i = get_local_id(0); i <= cells; i += get_local_size(0))
        counts[i] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    FOR_SLICES(index, get_group_id(1), samples) {
        slice score[16];
        add_edits(codes, anchor, cells, index, edits + table[0], edits + table[2], score);
        transpose(score);
        union { slice rows[16]; ushort each[32 * LANES]; } scores;
        UNROLL for (int i = 0; i < 16; i++)
            scores.rows[i] = (score[i] - bias & 0xFFFFu) | (score[i] - (bias << 16) & 0xFFFF0000u);
        const int left = samples - index * 32 * LANES;
        if (left >= 32 * LANES)
            for (int i = 0; i < 32 * LANES; i++)
                COUNT(scores.each[i]);
        else
            for (int i = 0; i < left; i++)
                COUNT(scores.each[(i % 16 * LANES + i / 32) * 2 + i / 16 % 2]);
    }
#if LOCAL_COUNTS
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = get_local_id(0); i <= cells; i += get_local_size(0))
        if (counts[i])
            atomic_add(&histogram[i], counts[i]);
#endif
}
