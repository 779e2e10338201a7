/* Slide the tables over every level. This file takes the place of the portable one. */
#include "simd.h"

#define MAX_LINES 20
#define MAX_TABLES 32
#define BAND_ROWS 96 /* of codes, between two moves of the last window's rows back to the top */

/* The codes of row y, plane p and column x are at `codes + y * row_bytes + p * plane_bytes + x`. */
typedef struct {
    bitspot_search *search;
    const bitspot_model *model;
    size_t plane_bytes, row_bytes;
    uint8_t *codes, *lines[MAX_LINES];
    const simd_stage *stages[MAX_TABLES];
} scanner;

static const simd_stage *unpack_table(const scanner *scan, const bitspot_table *table)
{
    const uint32_t height = scan->model->plane_bytes, planes = scan->model->plane_count;
    simd_stage *stages = simd_take(table->stages * sizeof *stages);
    for (int i = 0; i < table->stages; i++) {
        stages[i].rise = wasm_i16x8_splat((int16_t)(table->bounds[i] - (i ? table->bounds[i - 1] : 0)));
        for (int j = 0; j < STAGE; j++) {
            const uint32_t cell = table->cells[STAGE * i + j], place = cell & 0xFFFF;
            const uint32_t y = place % height, plane = place / height % planes, x = place / height / planes;
            stages[i].offsets[j] = y * scan->row_bytes + plane * scan->plane_bytes + x;
            for (int code = 0; code < 16; code++) ((uint8_t *)&stages[i].votes[j])[code] = cell << code >> 31;
        }
    }
    return stages;
}

/* Score a table's row of windows, if one ends in row `y` of codes, which is at `codes`. */
static void score_row(const scanner *scan, int level, int index, bitspot_grid grid, int y,
                      const uint8_t *codes)
{
    const bitspot_table *table = scan->model->bit_tables + index;
    const int above = table->window_height - 1,
              row = y - above - (scan->model->overhang_y - table->overhang_y);
    if (row < 0 || row >= grid.rows) return;
    codes = codes - (size_t)above * scan->row_bytes + (scan->model->overhang_x - table->overhang_x);
    const simd_stage *stages = scan->stages[index], *end = stages + table->stages;
    for (int x = 0; x < grid.columns; x += LANES) {
        int16_t margins[LANES];
        uint32_t hits =
            simd_score(stages, end, codes + x, (1u << least(grid.columns - x, LANES)) - 1, margins);
        for (int lane = 0; hits; lane++, hits >>= 1)
            if (hits & 1) bitspot_keep_hit(scan->search, margins[lane], level, row, x + lane, index);
    }
}

static void scan_level(scanner *scan, int level, simd_image octave)
{
    const bitspot_search *search = scan->search;
    const bitspot_model *model = scan->model;
    const bitspot_view *view = &search->view;
    const int step = step_of(search, level), reach = model->reach;
    const int columns = view->width * STEP_ONE / step + 2 * model->overhang_x;
    const int rows = view->height * STEP_ONE / step + 2 * model->overhang_y;

    void *mark = simd_take(0);
    const simd_level pixels =
        simd_start_level(octave, split_step(step).ratio, -model->overhang_x - reach, columns + 2 * reach);
    uint16_t *places = simd_take((size_t)(columns + LANES) * sizeof *places);
    for (int x = 0; model->colour_planes && x < columns + LANES; x++)
        places[x] = (uint16_t)colour_place(x - model->overhang_x, step, view->width);
    bitspot_grid grids[MAX_TABLES];
    for (int table = 0; table < model->table_count; table++)
        grids[table] = bitspot_grid_of(search, level, table);

    uint8_t **smoothed = scan->lines + model->plain_rows, *codes = scan->codes;
    const size_t kept = (model->window_height - 1u) * scan->row_bytes;
    for (int y = -2 * reach; y < rows; y++) {
        if (model->grey_planes)
            simd_level_row(&pixels, y + reach - model->overhang_y, simd_roll(scan->lines, model->plain_rows));
        if (model->smooth_rows && y > -model->smooth_rows)
            simd_smooth_row(smoothed - 3, pixels.columns, simd_roll(smoothed, model->smooth_rows));
        if (y < 0) continue;
        if (codes == scan->codes + kept + BAND_ROWS * scan->row_bytes) {
            __builtin_memcpy(scan->codes, codes - kept, kept);
            codes = scan->codes + kept;
        }
        uint8_t *out = codes;
        for (int plane = 0; plane < model->grey_planes; plane++, out += scan->plane_bytes)
            simd_encode_row(model->comparisons + 4 * plane, scan->lines, columns, out);
        if (model->colour_planes) {
            const int row = colour_place(y - model->overhang_y, step, view->height);
            const uint8_t *colours = search->colours + row * colour_stride(view);
            simd_colour_row(colours, places, columns, model->colour_planes, scan->plane_bytes, out);
        }
        for (int table = 0; table < model->table_count; table++)
            score_row(scan, level, table, grids[table], y, codes);
        codes += scan->row_bytes;
    }
    simd_release(mark);
}

void bitspot_scan(bitspot_search *search)
{
    if (!search->level_count) return;
    const bitspot_model *model = search->model;
    const int widest =
        search->view.width * STEP_ONE / step_of(search, 0) + 2 * (model->overhang_x + model->reach);
    simd_image image = simd_grey(&search->view);
    /* The colour codes are made, so the second look can read this grey frame in place of the caller's. */
    bitspot_make_view(&(bitspot_frame){image.pixels, image.width, image.height, image.stride, BITSPOT_GREY},
                      &search->view);
    scanner scan = {.search = search, .model = model};
    /* An odd number of cache lines spreads the rows over the cache's sets. */
    scan.plane_bytes = (size_t)((widest + LANES) / 64 + 1 | 1) * 64;
    scan.row_bytes = (model->plane_count | 1u) * scan.plane_bytes;
    scan.codes = simd_take((BAND_ROWS + model->window_height) * scan.row_bytes);
    for (int i = 0; i < model->plain_rows + model->smooth_rows; i++)
        scan.lines[i] = simd_take(scan.plane_bytes);
    for (int i = 0; i < model->table_count; i++) scan.stages[i] = unpack_table(&scan, model->bit_tables + i);

    for (int level = 0, octave = 0; level < search->level_count; level++) {
        for (; octave < split_step(step_of(search, level)).octave; octave++) image = simd_halve(image);
        scan_level(&scan, level, image);
    }
}
