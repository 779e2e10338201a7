/* Merge hits into boxes.
 *
 * 1. From the best hit down, each unclaimed hit seeds a group. It claims the unclaimed hits of its table that
 *    are within a few levels and a quarter of its box. A hit weighs (margin + 1) squared, and less
 *    if its size is unusual. The group's score is the sum of the weights, and its box is their weighted mean.
 * 2. From the best group down, each surviving group removes the rival groups whose seeds lie within half of
 *    the larger box from its own seed. A second look takes the place of this step. */
#include "bitspot_internal.h"

#define MAX_STRENGTH 127
#define LEAST_SHARE 32 /* of 256 */

/* A hit's scratch memory. Links are distances in words from the first spot, to which none leads; 0 ends a list. */
typedef struct {
    union {
        struct {
            int32_t x, y;
        } centre;
        struct {
            int32_t members, score; /* the score is 0 once the group is dealt with */
        } seed;
    } as;
    int32_t next; /* among the unclaimed hits, and then among the seeds or a seed's members */
} spot;

#define SPOT_WORDS 3

static spot *spot_at(const bitspot_search *search, int32_t link) { return (spot *)(search->scratch + link); }

static const uint32_t *hit_at(const bitspot_search *search, int32_t link)
{
    return search->hits + (uint32_t)link / SPOT_WORDS * 2;
}

static int level_of(const uint32_t *hit) { return hit[0] & 127; }
static int row_of(const uint32_t *hit) { return (int)(hit[1] >> 18); }
static int column_of(const uint32_t *hit) { return hit[1] >> 5 & 8191; }
static int table_of(const uint32_t *hit) { return hit[1] & 31; }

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

/* Return the link that leads to the next unclaimed hit within reach of `box`, or else the last, empty one. */
NOT_INLINED static int32_t *next_near(uint32_t *spots, int32_t *link, const int32_t *box)
{
    const int32_t x = box[0], y = box[1], reach_x = box[2] >> 2, reach_y = box[3] >> 2;
    while (*link) {
        spot *other = (spot *)(spots + *link);
        if (is_within(other->as.centre.x - x, reach_x) && is_within(other->as.centre.y - y, reach_y)) break;
        link = &other->next;
    }
    return link;
}

void bitspot_gather(bitspot_search *search)
{
    const int32_t end = SPOT_WORDS * (int32_t)search->hit_count;
    int32_t box[4], at;
    bitspot_sort_hits(search);
    *spot_at(search, 0) = (spot){{{0, 0}}, 0};
    if (!end) return;
    for (at = 0; at < end; at += SPOT_WORDS) {
        locate(search, hit_at(search, at), box);
        *spot_at(search, at) = (spot){{{box[0], box[1]}}, at + SPOT_WORDS < end ? at + SPOT_WORDS : 0};
    }
    at = 0;
    do {
        spot *seed = spot_at(search, at);
        const uint32_t *seed_hit = hit_at(search, at);
        locate(search, seed_hit, box);
        seed->as.seed.members = 0;
        seed->as.seed.score = weight_of(search, seed_hit);
        for (int32_t *link = &seed->next; *(link = next_near(search->scratch, link, box));) {
            const int32_t place = *link;
            spot *other = spot_at(search, place);
            const uint32_t *hit = hit_at(search, place);
            if (table_of(hit) != table_of(seed_hit) ||
                !is_within(level_of(hit) - level_of(seed_hit), search->model->near_levels)) {
                link = &other->next;
                continue;
            }
            *link = other->next;
            other->next = seed->as.seed.members;
            seed->as.seed.members = place;
            seed->as.seed.score += weight_of(search, hit);
        }
        at = seed->next;
    } while (at);
}

/* Done bit by bit where the total is large, because the library's 64-bit division takes 700 bytes of flash. */
int32_t bitspot_mean(int64_t total, int32_t weight)
{
    if (total >= 0 && total < 1 << 29) return (int32_t)((2 * (uint32_t)total + (uint32_t)weight) / (2u * weight));
    int32_t result = -(1 << 24);
    for (int32_t bit = 1 << 24; bit; bit >>= 1)
        if ((int64_t)(2 * (result + bit) - 1) * weight <= 2 * total) result += bit;
    return result;
}

int32_t bitspot_take_group(const bitspot_search *search, int32_t *box, int32_t *seed_link)
{
    int32_t score = 0, at = 0, best = 0;
    do {
        const spot *seed = spot_at(search, at);
        if (seed->as.seed.score > score) {
            score = seed->as.seed.score;
            best = at;
        }
        at = seed->next;
    } while (at);
    if (!score) return 0;
    spot *seed = spot_at(search, best);
    int64_t totals[4];
    totals[0] = totals[1] = totals[2] = totals[3] = 0; /* an initialiser would call memset */
    at = best;
    do {
        const int32_t weight = weight_of(search, hit_at(search, at));
        locate(search, hit_at(search, at), box);
        for (int field = 0; field < 4; field++) totals[field] += (int64_t)weight * box[field];
        at = at == best ? seed->as.seed.members : spot_at(search, at)->next;
    } while (at);
    for (int field = 0; field < 4; field++) box[field] = bitspot_mean(totals[field], score);
    seed->as.seed.score = 0;
    *seed_link = best;
    return score;
}

NOT_INLINED static void remove_rivals(const bitspot_search *search, const uint32_t *winner, int32_t lowest)
{
    const bitspot_model *model = search->model;
    const int rivals = model->labels[label_of(model, winner)].rivals;
    int32_t own[4], box[4], at = 0;
    locate(search, winner, own);
    do {
        spot *seed = spot_at(search, at);
        const uint32_t *hit = hit_at(search, at);
        at = seed->next;
        if (seed->as.seed.score < lowest || model->labels[label_of(model, hit)].rivals != rivals) continue;
        locate(search, hit, box);
        if (is_within(2 * (box[0] - own[0]), BITSPOT_MAX(box[2], own[2]) - 1) &&
            is_within(2 * (box[1] - own[1]), BITSPOT_MAX(box[3], own[3]) - 1))
            seed->as.seed.score = 0;
    } while (at);
}

bitspot_status bitspot_suppress(bitspot_search *search, bitspot_box *boxes, size_t capacity, size_t *count)
{
    int32_t lowest = INT32_MAX, box[4], seed, score;
    for (int label = 0; label < search->model->label_count; label++)
        lowest = least(lowest, BITSPOT_MAX(bitspot_threshold(search, label), 1));
    while ((score = bitspot_take_group(search, box, &seed)) >= lowest) {
        const int label = label_of(search->model, hit_at(search, seed));
        /* A group under its own label's threshold still removes its rivals. */
        remove_rivals(search, hit_at(search, seed), lowest);
        if (score < bitspot_threshold(search, label)) continue;
        if (*count == capacity) return BITSPOT_MORE_BOXES;
        whole_pixels(box);
        boxes[(*count)++] = (bitspot_box){box[0], box[1], box[2], box[3], score, label};
    }
    return BITSPOT_OK;
}
