/* Slide the tables over every level. */
#include "bitspot_internal.h"

#define STAGE 8 /* cells between two bounds */
#define MAX_LINES 20
#define EIGHT_TIMES(step) step(0) step(1) step(2) step(3) step(4) step(5) step(6) step(7)

/* BLOCK_ROWS rows of windows. */
typedef struct {
    bitspot_hits *hits;
    const uint8_t *codes;
    size_t column_bytes;
    int level, top, rows, columns;
    int half; /* the columns in the low nibbles */
} band;

/* Eight windows: a column of the band in each half. Each has a byte of score, and a top bit in `alive`. */
typedef struct {
    uint32_t scores[2], alive[2];
} block;

/* Return a stage's votes for a block, a nibble a window. One look-up serves two windows. */
NOT_INLINED static uint32_t vote_block(const uint8_t *codes, const uint32_t *cells, const uint8_t *votes)
{
    uint32_t tally = 0;
#define PAIR_VOTES(i)                                      \
    {                                                      \
        const uint8_t *pair = codes + (cells[i] & 0xFFFF); \
        if (i == 4) votes += 256;                          \
        uint32_t four = votes[pair[0]];                    \
        four |= (uint32_t)votes[pair[1]] << 8;             \
        SETTLE(four);                                      \
        four |= (uint32_t)votes[pair[2]] << 16;            \
        SETTLE(four);                                      \
        four |= (uint32_t)votes[pair[3]] << 24;            \
        tally += (four & 0x11111111u << i % 4) >> i % 4;   \
        SETTLE(tally);                                     \
    }
    EIGHT_TIMES(PAIR_VOTES)
    return tally;
}

/* This beats scoring one by one for as long as three windows are alive. Return the number of stages done. */
static inline int score_block(const bitspot_table *table, const uint8_t *codes, block *windows)
{
    int stage = 0;
    do {
        const uint32_t tally =
            vote_block(codes, table->cells + stage * STAGE, table->pair_votes + stage * 512);
        const uint32_t bias = (128u - table->bounds[stage++]) * EACH_BYTE;
        windows->scores[0] += tally & 0x0F0F0F0Fu;
        windows->scores[1] += tally >> 4 & 0x0F0F0F0Fu;
        windows->alive[0] &= windows->scores[0] + bias;
        windows->alive[1] &= windows->scores[1] + bias;
    } while (((windows->alive[0] >> 7) + (windows->alive[1] >> 7)) * EACH_BYTE >= 3u << 24 &&
             stage < table->paired_stages);
    return stage;
}

/* Score one window from `stage` on. Return its margin over the last bound, or -1 if it stops. */
#define DEFINE_FINISH(name, VOTE)                                                                            \
    NOT_INLINED static int name(const bitspot_table *table, const uint8_t *codes, int stage, uint32_t score) \
    {                                                                                                        \
        const uint32_t *cells = table->cells + stage * STAGE;                                                \
        const uint16_t *bound = table->bounds + stage, *end = table->bounds + table->stages;                 \
        for (; bound != end; cells += STAGE) {                                                               \
            EIGHT_TIMES(VOTE)                                                                                \
            if (score < *bound++) return -1;                                                                 \
        }                                                                                                    \
        return (int)(score - end[-1]);                                                                       \
    }
#define LOW_VOTE(i) score += cells[i] << (codes[cells[i] & 0xFFFF] & 15) >> 31;
#define HIGH_VOTE(i) score += cells[i] << (codes[cells[i] & 0xFFFF] >> 4) >> 31;
DEFINE_FINISH(finish_left, LOW_VOTE)
DEFINE_FINISH(finish_right, HIGH_VOTE)

/* Finish the block's live windows in the left (0) or right (1) half, one by one. */
static inline void finish_side(const band *place, const bitspot_table *table, int index, const block *windows,
                               int side, int x, int stage)
{
    const uint8_t *codes = place->codes + (size_t)x * place->column_bytes;
    uint32_t scores = windows->scores[side], alive = windows->alive[side];
    for (int y = 0; alive; y++, alive >>= 8, scores >>= 8) {
        if (!(alive & 0x80)) continue;
        const int margin = (side ? finish_right : finish_left)(table, codes + y, stage, scores & 255);
        if (margin < 0) continue;
        bitspot_add_hit(place->hits, margin, place->level, place->top + y, x + side * place->half, index);
    }
}

NOT_INLINED static void scan_band(const band *place, const bitspot_table *table, int index)
{
    const uint32_t rows = TOP_BITS >> 8 * (BLOCK_ROWS - place->rows);
    const int blocks = place->half < place->columns ? place->half : place->columns;
    for (int x = 0; x < blocks; x++) {
        block windows = {{0, 0}, {rows, x + place->half < place->columns ? rows : 0}};
        const int stage = score_block(table, place->codes + (size_t)x * place->column_bytes, &windows);
        finish_side(place, table, index, &windows, 0, x, stage);
        finish_side(place, table, index, &windows, 1, x, stage);
    }
}

/* Reuse the oldest of `count` line buffers as the newest, and return it. */
static uint32_t *roll(uint32_t **lines, int count)
{
    uint32_t *oldest = lines[0];
    for (int i = 1; i < count; i++) {
        lines[i - 1] = lines[i];
        lines[i] = oldest;
    }
    return oldest;
}

/* Return 0 if the level is too small for a window. */
static int scan_level(const bitspot_model *model, bitspot_pyramid *pyramid, int level, bitspot_hits *hits,
                      uint32_t *work_end)
{
    const int step = step_in_effect(pyramid->scale), reach = model->reach;
    const int across = pyramid->frame->width * STEP_ONE / step;
    const int down = pyramid->frame->height * STEP_ONE / step;
    const int code_columns = across + 2 * model->overhang_x, code_rows = down + 2 * model->overhang_y;
    const int columns = code_columns - model->window_width + 1, rows = code_rows - model->window_height + 1;
    if (columns < 1 || rows < 1 || across < 2 || down < 2) return 0;

    const int quads = (code_columns + 3) / 4, words = quads + 2 * reach;
    uint32_t *lines[MAX_LINES], *unused = pyramid->taps + 3 * quads + words;
    for (int i = 0; i < model->plain_rows + model->smooth_rows; i++, unused += words) lines[i] = unused;
    uint8_t *codes = (uint8_t *)unused;
    pyramid->quads = quads;
    pyramid->words = words;
    unused =
        pyramid->rows + BITSPOT_LEVEL_WORDS(pyramid->frame->width, pyramid->frame->height, (uint32_t)step,
                                            model->overhang_x, model->quad_words, model->fixed_words);
    bitspot_start_level(pyramid, -model->overhang_x - reach, unused, work_end);

    const size_t column_bytes = model->plane_count * (model->window_height + BLOCK_ROWS - 1u);
    band place = {hits, codes, column_bytes, level, 0, 0, columns, 2 * quads};
    uint32_t **smoothed = lines + model->plain_rows;
    for (int y = -2 * reach; y < code_rows; y++) {
        bitspot_level_row(pyramid, y + reach - model->overhang_y, roll(lines, model->plain_rows));
        if (model->smooth_rows && y > -model->smooth_rows)
            bitspot_smooth_row(smoothed - 3, words, roll(smoothed, model->smooth_rows));
        if (y < 0) continue;
        bitspot_encode_row(model, lines, quads, codes + y);
        place.rows = y + 2 - model->window_height - place.top;
        if (place.rows < BLOCK_ROWS && y < code_rows - 1) continue;
        for (int table = 0; table < model->table_count; table++)
            scan_band(&place, model->tables + table, table);
        place.top += BLOCK_ROWS;
        place.codes += BLOCK_ROWS;
    }
    return 1;
}

static int is_valid(const bitspot_frame *frame)
{
    return frame && frame->pixels && (unsigned)frame->format <= BITSPOT_RGB565_BE && frame->width >= 1 &&
           frame->width <= BITSPOT_MAX_SIDE && frame->height >= 1 && frame->height <= BITSPOT_MAX_SIDE &&
           frame->stride >= (size_t)frame->width * (frame->format == BITSPOT_GREY ? 1 : 2) &&
           frame->stride <= SIZE_MAX / 2 / BITSPOT_MAX_SIDE; /* which catches a negative stride */
}

bitspot_status bitspot_detect(const bitspot_model *model, const bitspot_frame *frame, uint32_t *work,
                              size_t work_words, bitspot_box *boxes, size_t capacity, size_t *count)
{
    if (count) *count = 0;
    if (!model || !is_valid(frame) || !work || (uintptr_t)work % sizeof *work || (capacity && !boxes) ||
        !count)
        return BITSPOT_BAD_ARGUMENT;
    const uint32_t first_step = (uint32_t)step_in_effect(split_step(model->first_step));
    if (work_words < BITSPOT_WORK_WORDS(frame->width, frame->height, first_step, model->overhang_x,
                                        model->quad_words, model->fixed_words))
        return BITSPOT_SHORT_WORK;

    bitspot_hits hits = {work, 0, BITSPOT_HITS(frame->width, frame->height)};
    bitspot_pyramid pyramid;
    pyramid.frame = frame;
    pyramid.rows = work + 2 * hits.capacity;
    pyramid.taps = pyramid.rows + 5 * BITSPOT_ROW_WORDS(frame->width);
    pyramid.kept = NULL;
    for (int level = 0, step = model->first_step; step <= model->last_step; level++, step = next_step(step)) {
        pyramid.scale = split_step(step);
        if (!scan_level(model, &pyramid, level, &hits, work + work_words)) break;
    }
    return bitspot_group(model, &hits, pyramid.rows, boxes, capacity, count);
}
