/* Keep the best hits, and merge them into boxes.
 *
 * 1. From the best hit down, each unclaimed hit seeds a group. It claims the unclaimed hits of its table that
 *    are within a few levels and a quarter of its box. A hit weighs (margin + 1) squared, and less
 *    if its size is unusual. The group's score is the sum of the weights, and its box is their weighted mean.
 * 2. From the best group down, each surviving group removes the rival groups whose seeds lie within half of
 *    the larger box from its own seed. */
#include "bitspot_internal.h"

#define MAX_STRENGTH 127
#define LEAST_SHARE 32 /* of 256 */
#define SUBPIXELS 16 /* positions and sizes are in 1/16 px until the end */

/* A hit's three words of scratch. STATE is 0 while it is unclaimed. Then a seed has its group's score, or 0
 * again once the group is dealt with, and any other member has ~(its seed's index). */
enum { X, Y, STATE, SPOT };

static int level_of(const uint32_t *hit) { return hit[0] & 127; }
static int row_of(const uint32_t *hit) { return (int)(hit[1] >> 18); }
static int column_of(const uint32_t *hit) { return hit[1] >> 5 & 8191; }
static int table_of(const uint32_t *hit) { return hit[1] & 31; }
static uint64_t key_of(const uint32_t *hit) { return (uint64_t)hit[0] << 32 | hit[1]; }

static void put(uint32_t *hit, uint64_t key)
{
    hit[0] = (uint32_t)(key >> 32);
    hit[1] = (uint32_t)key;
}

/* The hits are a heap with the worst on top. This replaces the top. */
NOT_INLINED static void replace_worst(uint32_t *heap, size_t count, uint64_t key)
{
    size_t hole = 0;
    for (size_t child = 1; child < count; hole = child, child = 2 * hole + 1) {
        if (child + 1 < count && key_of(heap + 2 * child + 2) > key_of(heap + 2 * child)) child++;
        if (key_of(heap + 2 * child) < key) break;
        put(heap + 2 * hole, key_of(heap + 2 * child));
    }
    put(heap + 2 * hole, key);
}

void bitspot_keep_hit(bitspot_search *search, int margin, int level, int row, int column, int table)
{
    const uint64_t key =
        (uint64_t)((MAX_MARGIN - margin) << 7 | level) << 32 | (uint32_t)(row << 18 | column << 5 | table);
    uint32_t *heap = search->hits;
    if (search->hit_count < search->hit_capacity) {
        size_t hole = search->hit_count++;
        for (; hole && key_of(heap + (hole - 1) / 2 * 2) < key; hole = (hole - 1) / 2)
            put(heap + 2 * hole, key_of(heap + (hole - 1) / 2 * 2));
        put(heap + 2 * hole, key);
    } else if (key < key_of(heap)) {
        replace_worst(heap, search->hit_count, key);
    }
}

static void sort_hits(bitspot_search *search)
{
    for (size_t count = search->hit_count; count-- > 1;) {
        const uint64_t last = key_of(search->hits + 2 * count);
        put(search->hits + 2 * count, key_of(search->hits));
        replace_worst(search->hits, count, last);
    }
}

/* Write a hit's centre and size. */
NOT_INLINED static void locate(const bitspot_search *search, const uint32_t *hit, int32_t *box)
{
    const bitspot_table *table = search->model->bit_tables + table_of(hit);
    const int step = step_of(search, level_of(hit));
    box[0] = floor_shift((2 * (column_of(hit) - table->overhang_x) + table->window_width) * step, 9);
    box[1] = floor_shift((2 * (row_of(hit) - table->overhang_y) + table->window_height) * step, 9);
    box[2] = (int32_t)((uint64_t)table->box_width * (uint32_t)step >> 16);
    box[3] = (int32_t)((uint64_t)table->box_height * (uint32_t)step >> 16);
}

static int label_of(const bitspot_model *model, const uint32_t *hit)
{
    return model->bit_tables[table_of(hit)].label;
}

/* Outside a table's usual sizes, the weight falls with the fourth power of the ratio. */
NOT_INLINED static int32_t weight_of(const bitspot_search *search, const uint32_t *hit)
{
    const bitspot_table *table = search->model->bit_tables + table_of(hit);
    const int32_t margin = MAX_MARGIN - (int32_t)(hit[0] >> 7);
    const int32_t strength = margin < MAX_STRENGTH ? margin + 1 : MAX_STRENGTH;
    uint32_t share = 256;
    if (table->usual_low) {
        const uint32_t low = table->usual_low * SUBPIXELS, high = table->usual_high * SUBPIXELS;
        int32_t box[4];
        locate(search, hit, box);
        const uint32_t width = (uint32_t)box[2];
        share = width < low ? 256 * width / low : width > high ? 256 * high / width : 256;
        share = share * share >> 8;
        share = BITSPOT_MAX(share * share >> 8, LEAST_SHARE);
    }
    return (strength * strength * (int32_t)share + 255) >> 8;
}

static int is_within(int32_t difference, int32_t reach)
{
    return (uint32_t)(difference + reach) <= 2 * (uint32_t)reach;
}

NOT_INLINED static void gather(const bitspot_search *search, int32_t *spots)
{
    const int32_t *end = spots + SPOT * search->hit_count;
    for (size_t i = 0; i < search->hit_count; i++) {
        int32_t *seed = spots + SPOT * i, box[4];
        const uint32_t *seed_hit = search->hits + 2 * i;
        if (seed[STATE]) continue;
        locate(search, seed_hit, box);
        const int32_t x = box[0], y = box[1], reach_x = box[2] >> 2, reach_y = box[3] >> 2;
        seed[STATE] = weight_of(search, seed_hit);
        for (int32_t *spot = seed + SPOT; spot != end; spot += SPOT) {
            if (!is_within(spot[X] - x, reach_x) || !is_within(spot[Y] - y, reach_y) || spot[STATE]) continue;
            const uint32_t *hit = search->hits + (spot - spots) / SPOT * 2;
            if (table_of(hit) == table_of(seed_hit) &&
                is_within(level_of(hit) - level_of(seed_hit), search->model->near_levels)) {
                spot[STATE] = ~(int32_t)i;
                seed[STATE] += weight_of(search, hit);
            }
        }
    }
}

/* Round half up. Done bit by bit, because the library's 64-bit division takes 700 bytes of flash. */
static int32_t mean(int64_t total, int32_t weight)
{
    int32_t result = -(1 << 24);
    for (int32_t bit = 1 << 24; bit; bit >>= 1)
        if ((int64_t)(2 * (result + bit) - 1) * weight <= 2 * total) result += bit;
    return result;
}

/* Write a group's box, and remove it and its rivals. */
NOT_INLINED static void report(const bitspot_search *search, int32_t *spots, size_t index, int32_t lowest,
                               bitspot_box *out)
{
    const bitspot_model *model = search->model;
    const int label = label_of(model, search->hits + 2 * index);
    const int32_t score = spots[SPOT * index + STATE];
    int32_t seed[4], box[4];
    int64_t totals[4];
    totals[0] = totals[1] = totals[2] = totals[3] = 0; /* an initialiser would call memset */
    locate(search, search->hits + 2 * index, seed);
    for (size_t i = 0; i < search->hit_count; i++) {
        const uint32_t *hit = search->hits + 2 * i;
        int32_t *state = spots + SPOT * i + STATE;
        if (i == index || *state == ~(int32_t)index) {
            locate(search, hit, box);
            const int32_t weight = weight_of(search, hit);
            for (int field = 0; field < 4; field++) totals[field] += (int64_t)weight * box[field];
            *state = 0;
        } else if (*state >= lowest &&
                   model->labels[label_of(model, hit)].rivals == model->labels[label].rivals) {
            locate(search, hit, box);
            if (is_within(2 * (box[0] - seed[0]), BITSPOT_MAX(box[2], seed[2]) - 1) &&
                is_within(2 * (box[1] - seed[1]), BITSPOT_MAX(box[3], seed[3]) - 1))
                *state = 0;
        }
    }
    for (int field = 0; field < 4; field++) box[field] = mean(totals[field], score);
    for (int axis = 0; axis < 2; axis++) {
        box[2 + axis] = BITSPOT_MAX((box[2 + axis] + SUBPIXELS / 2) / SUBPIXELS, 1);
        box[axis] = floor_shift(box[axis] - (box[2 + axis] - 1) * (SUBPIXELS / 2), 4);
    }
    *out = (bitspot_box){box[0], box[1], box[2], box[3], score, label};
}

bitspot_status bitspot_group(bitspot_search *search, bitspot_box *boxes, size_t capacity, size_t *count)
{
    int32_t *spots = (int32_t *)search->scratch, lowest = INT32_MAX;
    for (int label = 0; label < search->model->label_count; label++)
        lowest = least(lowest, BITSPOT_MAX(bitspot_threshold(search, label), 1));
    sort_hits(search);
    for (size_t i = 0; i < search->hit_count; i++) {
        int32_t box[4], *spot = spots + SPOT * i;
        locate(search, search->hits + 2 * i, box);
        spot[X] = box[0];
        spot[Y] = box[1];
        spot[STATE] = 0;
    }
    gather(search, spots);
    for (;;) {
        size_t best = 0;
        int32_t score = 0;
        for (size_t i = 0; i < search->hit_count; i++) {
            if (spots[SPOT * i + STATE] <= score) continue;
            score = spots[SPOT * i + STATE];
            best = i;
        }
        if (score < lowest) return BITSPOT_OK;
        /* A group under its own label's threshold still removes its rivals. */
        const int wanted = score >= bitspot_threshold(search, label_of(search->model, search->hits + 2 * best));
        if (wanted && *count == capacity) return BITSPOT_MORE_BOXES;
        bitspot_box unwanted;
        report(search, spots, best, lowest, wanted ? boxes + (*count)++ : &unwanted);
    }
}
