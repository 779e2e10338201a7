/* Take the second look at the best groups.
 *
 * Each round looks at every box, moves its sides, and scores it by the mean of its looks' best label. Boxes that
 * score nothing are dropped. Then, from the best down, each box takes in those of its label that it overlaps,
 * and becomes their weighted mean. */
#include "bitspot_internal.h"

#define SIDE_BITS 9 /* a side moves in 1/512 of the box's size */
#define MOST_MOVE 256
#define MOST_SCORE 1023
/* Overlaps, in tenths, above which boxes merge: between looks, at the end, and at the end if they are rivals. */
#define SAME_BOX 6
#define SAME_OBJECT 4
#define SAME_PLACE 6

typedef struct {
    int32_t sides[4];
    int16_t score; /* above 0 while it waits to be merged */
    uint8_t label, alive;
    int16_t totals[]; /* of each label's scores */
} candidate;

typedef struct {
    uint32_t *first, *end;
    size_t words; /* of each */
} candidates;

#define EACH(one, list) \
    (candidate *one = (void *)(list)->first; one != (void *)(list)->end; \
     one = (void *)((uint32_t *)one + (list)->words))

/* Keep a pixel or more of a box, within the frame. */
NOT_INLINED static void confine(int32_t *sides, const bitspot_view *view)
{
    for (int axis = 0; axis < 2; axis++) {
        const int limit = (axis ? view->height : view->width) * SUBPIXELS;
        sides[axis] = clamp(sides[axis], 0, limit - SUBPIXELS);
        sides[axis + 2] = clamp(sides[axis + 2], sides[axis] + SUBPIXELS, limit);
    }
}

static void look_at(bitspot_desk *desk, candidate *one, int looks)
{
    const bitspot_search *search = desk->search;
    bitspot_encode_patch(desk, one->sides);
    const int32_t *outputs = bitspot_run_network(search->model->look, desk);
    const int sizes[2] = {one->sides[2] - one->sides[0], one->sides[3] - one->sides[1]};
    for (int side = 0; side < LOOK_SIDES; side++)
        one->sides[side] += floor_shift(clamp(outputs[side], -MOST_MOVE, MOST_MOVE) * sizes[side % 2], SIDE_BITS);
    confine(one->sides, &search->view);
    int best = 0;
    for (int label = 0; label < search->model->label_count; label++) {
        const int score = clamp(outputs[LOOK_SIDES + label], -MOST_SCORE, MOST_SCORE);
        one->totals[label] = (int16_t)(score + (looks > 1 ? one->totals[label] : 0));
        if (one->totals[label] > one->totals[best]) best = label;
    }
    one->label = (uint8_t)best;
    one->score = (int16_t)(BITSPOT_MAX(one->totals[best], 0) / looks);
    one->alive = 0;
}

static uint32_t area_of(const int32_t *box) { return (uint32_t)((box[2] - box[0]) * (box[3] - box[1])); }

NOT_INLINED static int overlaps(const int32_t *a, const int32_t *b, uint32_t tenths)
{
    const int across = least(a[2], b[2]) - BITSPOT_MAX(a[0], b[0]);
    const int down = least(a[3], b[3]) - BITSPOT_MAX(a[1], b[1]);
    if (across <= 0 || down <= 0) return 0;
    const uint32_t shared = (uint32_t)(across * down);
    return (uint64_t)10 * shared > (uint64_t)tenths * (area_of(a) + area_of(b) - shared);
}

/* Let `seed` take in the boxes that it overlaps, itself among them. */
static void merge(const bitspot_label *labels, const candidates *list, candidate *seed, int last)
{
    int32_t weights = 0;
    int64_t totals[4];
    totals[0] = totals[1] = totals[2] = totals[3] = 0; /* an initialiser would call memset */
    for EACH(other, list) {
        const int same = other->label == seed->label;
        if (!other->score || !(same || (last && labels[other->label].rivals == labels[seed->label].rivals)) ||
            !overlaps(seed->sides, other->sides, !same ? SAME_PLACE : last ? SAME_OBJECT : SAME_BOX))
            continue;
        const int32_t weight = same ? (other->score * other->score >> 8) + 1 : 0;
        weights += weight;
        for (int side = 0; side < 4; side++) totals[side] += weight * other->sides[side];
        other->score = 0;
    }
    for (int side = 0; side < 4; side++) seed->sides[side] = bitspot_mean(totals[side], weights);
    seed->alive = 1;
}

/* Turn four sides into x, y, width and height. */
NOT_INLINED static void to_pixels(int32_t *box, int aspect)
{
    if (aspect) {
        const int32_t width = (box[2] - box[0] + (box[3] - box[1]) * 256 / aspect) >> 1;
        for (int axis = 0; axis < 2; axis++) box[axis] = (box[axis] + box[axis + 2]) >> 1;
        box[2] = width;
        box[3] = width * aspect >> 8;
        whole_pixels(box);
    } else {
        for (int side = 0; side < 4; side++)
            box[side] = ((box[side] + SUBPIXELS / 2) >> 4) - (side < 2 ? 0 : box[side - 2]);
    }
}

bitspot_status bitspot_look_again(bitspot_search *search, bitspot_box *boxes, size_t capacity, size_t *count)
{
    const bitspot_look *look = search->model->look;
    const int width = search->view.width, height = search->view.height;
    candidates list;
    list.words = BITSPOT_CANDIDATE_WORDS(search->model->label_count);
    list.first = list.end = search->work_end - BITSPOT_CANDIDATES(width, height, look->candidates) * list.words;
    for (int32_t box[4], seed; list.end != search->work_end && bitspot_take_group(search, box, &seed);) {
        candidate *one = (void *)list.end;
        for (int axis = 0; axis < 2; axis++) {
            one->sides[axis] = box[axis] - (box[axis + 2] >> 1);
            one->sides[axis + 2] = one->sides[axis] + box[axis + 2];
        }
        confine(one->sides, &search->view);
        one->alive = 1;
        list.end += list.words;
    }

    bitspot_desk desk;
    desk.search = search;
    desk.codes = search->hits;
    desk.spare = desk.codes + look->code_words;
    desk.rows = desk.codes + look->desk_words;
    desk.octaves = desk.rows + 2 * BITSPOT_ROW_WORDS(width);
    desk.octaves_made = 0;
    for (int looks = 1; looks <= look->looks; looks++) {
        for EACH(one, &list)
            if (one->alive) look_at(&desk, one, looks);
        for (;;) {
            candidate *best = NULL;
            int score = 0;
            for EACH(one, &list)
                if (one->score > score) score = (best = one)->score;
            if (!best) break;
            merge(search->model->labels, &list, best, looks == look->looks);
            if (looks < look->looks || score < bitspot_threshold(search, best->label)) continue;
            int32_t *box = best->sides;
            to_pixels(box, look->aspect);
            if (box[2] < look->narrowest || box[2] > look->widest) continue;
            if (*count == capacity) return BITSPOT_MORE_BOXES;
            boxes[(*count)++] = (bitspot_box){box[0], box[1], box[2], box[3], score, best->label};
        }
    }
    return BITSPOT_OK;
}
