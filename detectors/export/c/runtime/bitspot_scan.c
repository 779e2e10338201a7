/* Slide the tables over every level. */
#include "bitspot_internal.h"

#define STAGE 8 /* cells between two bounds */
#define MAX_LINES 20
#define EIGHT_TIMES(step) step(0) step(1) step(2) step(3) step(4) step(5) step(6) step(7)

/* Up to BLOCK_ROWS rows of one table's windows. */
typedef struct {
    bitspot_search *search;
    const uint8_t *codes; /* of the first row, at the level's first column */
    size_t column_bytes;
    int level, table, top, rows;
    int left, right; /* the level's columns at which a window starts, without the right one */
    int half;        /* the columns in the low nibbles */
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
static inline void finish_side(const band *place, const bitspot_table *table, const uint8_t *codes,
                               const block *windows, int side, int x, int stage)
{
    uint32_t scores = windows->scores[side], alive = windows->alive[side];
    for (int y = 0; alive; y++, alive >>= 8, scores >>= 8) {
        if (!(alive & 0x80)) continue;
        const int margin = (side ? finish_right : finish_left)(table, codes + y, stage, scores & 255);
        if (margin < 0) continue;
        const int column = x + side * place->half - place->left;
        bitspot_keep_hit(place->search, margin, place->level, place->top + y, column, place->table);
    }
}

NOT_INLINED static void scan_band(const band *place, const bitspot_table *table)
{
    const uint32_t rows = TOP_BITS >> 8 * (BLOCK_ROWS - place->rows);
    const uint32_t columns = (uint32_t)(place->right - place->left);
    const uint8_t *codes = place->codes;
    for (int x = 0, end = least(place->half, place->right); x < end; x++, codes += place->column_bytes) {
        const uint32_t column = (uint32_t)(x - place->left);
        block windows = {{0, 0}, {column < columns ? rows : 0, column + place->half < columns ? rows : 0}};
        const int stage = score_block(table, codes, &windows);
        finish_side(place, table, codes, &windows, 0, x, stage);
        finish_side(place, table, codes, &windows, 1, x, stage);
    }
}

/* Score the windows that end in the rows of codes from `first` to `last`. */
static void scan_rows(band *place, const uint8_t *codes, int first, int last)
{
    const bitspot_model *model = place->search->model;
    for (place->table = 0; place->table < model->table_count; place->table++) {
        const bitspot_table *table = model->bit_tables + place->table;
        const bitspot_grid grid = bitspot_grid_of(place->search, place->level, place->table);
        const int top = model->overhang_y - table->overhang_y, bottom = top + table->window_height - 1;
        place->top = BITSPOT_MAX(first - bottom, 0);
        place->rows = least(last + 1 - bottom, grid.rows) - place->top;
        if (place->rows < 1) continue;
        place->codes = codes + top + place->top;
        place->left = model->overhang_x - table->overhang_x;
        place->right = place->left + grid.columns;
        scan_band(place, table);
    }
}

/* A tap has the places of a column in each half. */
NOT_INLINED static void copy_colours(const band *place, const uint32_t *tap, const uint8_t *row, int shift,
                                     uint8_t *out)
{
    const size_t column_bytes = place->column_bytes;
    for (const uint32_t *end = tap + place->half; tap != end; tap++, out += column_bytes)
        *out = (uint8_t)((row[*tap & 0xFFFF] >> shift & 15) | row[*tap >> 16] >> shift << 4);
}

/* The left half's last windows reach into the right half. This copies BLOCK_ROWS rows for them. */
NOT_INLINED static void run_on(const bitspot_model *model, int half, uint32_t *codes)
{
    const size_t plane_words = model->plane_bytes / 4u, column_words = model->plane_count * plane_words;
    uint32_t *copy = codes + (size_t)half * column_words;
    for (size_t i = 0, end = (model->window_width - 1u) * column_words; i != end; i += plane_words)
        copy[i] = codes[i] >> 4;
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

static void scan_level(bitspot_search *search, bitspot_pyramid *pyramid, int level)
{
    const bitspot_model *model = search->model;
    const bitspot_view *view = &search->view;
    const int step = step_of(search, level), reach = model->reach;
    const int code_columns = view->width * STEP_ONE / step + 2 * model->overhang_x;
    const int code_rows = view->height * STEP_ONE / step + 2 * model->overhang_y;
    const int quads = (code_columns + 3) / 4, words = quads + 2 * reach, half = 2 * quads;

    uint32_t *lines[MAX_LINES], *unused = pyramid->taps + 3 * quads + words;
    for (int i = 0; i < model->plain_rows + model->smooth_rows; i++, unused += words) lines[i] = unused;
    const uint32_t *colour_taps = unused;
    for (int x = -model->overhang_x; model->colour_planes && x < half - model->overhang_x; x++)
        *unused++ = (uint32_t)colour_place(x, step, view->width) |
                    (uint32_t)colour_place(x + half, step, view->width) << 16;
    /* The first rows are left empty, so that the tallest windows end in whole words. */
    const int gap = (1 - model->window_height) & (BLOCK_ROWS - 1);
    uint8_t *codes = (uint8_t *)unused + gap;

    pyramid->scale = split_step(step);
    pyramid->quads = quads;
    pyramid->words = words;
    const size_t used = BITSPOT_LEVEL_WORDS(view->width, view->height, (uint32_t)step, model->overhang_x,
                                            model->quad_words, model->fixed_words);
    bitspot_start_level(pyramid, -model->overhang_x - reach, pyramid->rows + used, search->work_end);

    band place;
    place.search = search;
    place.column_bytes = (size_t)model->plane_count * model->plane_bytes;
    place.level = level;
    place.half = half;
    uint32_t **smoothed = lines + model->plain_rows;
    for (int y = -2 * reach; y < code_rows; y++) {
        if (model->grey_planes)
            bitspot_level_row(pyramid, y + reach - model->overhang_y, roll(lines, model->plain_rows));
        if (model->smooth_rows && y > -model->smooth_rows)
            bitspot_smooth_row(smoothed - 3, words, roll(smoothed, model->smooth_rows));
        if (y < 0) continue;
        uint8_t *out = codes + y;
        for (int plane = 0; plane < model->grey_planes; plane++, out += model->plane_bytes)
            bitspot_encode_plane(model->comparisons + 4 * plane, lines, (size_t)quads * place.column_bytes,
                                 place.column_bytes, out);
        for (int plane = 0; model->colour_planes >> plane; plane++) {
            if (!(model->colour_planes >> plane & 1)) continue;
            const int row = colour_place(y - model->overhang_y, step, view->height);
            copy_colours(&place, colour_taps, search->colours + row * colour_stride(view), 4 * plane, out);
            out += model->plane_bytes;
        }
        const int filled = (y + gap) % BLOCK_ROWS;
        if (filled < BLOCK_ROWS - 1 && y < code_rows - 1) continue;
        run_on(model, half, unused + (y + gap) / BLOCK_ROWS);
        scan_rows(&place, codes, y - filled, y);
    }
}

void bitspot_scan(bitspot_search *search)
{
    bitspot_pyramid pyramid;
    pyramid.view = &search->view;
    pyramid.rows = search->scratch;
    pyramid.taps = pyramid.rows + 5 * BITSPOT_ROW_WORDS(search->view.width);
    pyramid.kept = NULL;
    for (int level = 0; level < search->level_count; level++) scan_level(search, &pyramid, level);
}
