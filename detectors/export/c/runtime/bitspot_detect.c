/* The public functions: they check their arguments, and share out the work buffer. */
#include "bitspot_internal.h"

NOT_INLINED static bitspot_grid grid_at(const bitspot_search *search, int rung, const bitspot_table *table)
{
    const int step = search->model->steps[rung];
    const int across = search->view.width * STEP_ONE / step, down = search->view.height * STEP_ONE / step;
    bitspot_grid grid = {across + 2 * table->overhang_x - table->window_width + 1,
                         down + 2 * table->overhang_y - table->window_height + 1};
    if (rung < table->first_rung || rung >= table->end_rung || least(across, down) < 2 ||
        least(grid.columns, grid.rows) < 1)
        grid.columns = grid.rows = 0;
    return grid;
}

bitspot_grid bitspot_grid_of(const bitspot_search *search, int level, int table)
{
    return grid_at(search, search->rungs[level], search->model->bit_tables + table);
}

int32_t bitspot_threshold(const bitspot_search *search, int label)
{
    const bitspot_model *model = search->model;
    if (model->threshold != model->exported_threshold) return model->threshold;
    return search->coloured ? model->labels[label].threshold : model->labels[label].grey_threshold;
}

bitspot_status bitspot_begin(bitspot_search *search, const bitspot_model *model, const bitspot_frame *frame,
                             uint32_t *work, size_t work_words)
{
    if (!search) return BITSPOT_BAD_ARGUMENT;
    bitspot_view *view = &search->view;
    search->model = NULL;
    if (!model || !frame || !bitspot_make_view(frame, view) || !work || (uintptr_t)work % sizeof *work)
        return BITSPOT_BAD_ARGUMENT;
    const uint32_t colour = model->colour_tests != NULL, first_step = (uint32_t)model->steps[0];
    const bitspot_look *look = model->look;
    if ((colour && view->format == BITSPOT_YUYV && frame->width % 2) || (look && !frame->pixels))
        return BITSPOT_BAD_ARGUMENT;
    const int width = view->width, height = view->height;
    const uint32_t looking =
        look ? BITSPOT_LOOK_WORDS(width, height, look->candidates, model->label_count, look->desk_words) : 0;
    if (work_words < BITSPOT_WORK_WORDS(width, height, first_step, model->overhang_x, model->quad_words,
                                        model->fixed_words, colour, looking))
        return BITSPOT_SHORT_WORK;

    search->model = model;
    search->colours = (uint8_t *)work;
    search->hits = work + colour * BITSPOT_COLOUR_WORDS(width, height);
    search->hit_count = 0;
    search->hit_capacity = BITSPOT_HITS(width, height);
    search->scratch = search->hits + 2 * search->hit_capacity;
    search->work_end = work + work_words;
    search->coloured = 0;
    if (colour) model->read_colours(search);
    search->level_count = 0;
    for (int rung = 0; model->steps[rung] && model->steps[rung] <= width * (STEP_ONE / 2); rung++) {
        int table = 0;
        while (table < model->table_count && !grid_at(search, rung, model->bit_tables + table).columns) table++;
        if (table < model->table_count) search->rungs[search->level_count++] = (uint8_t)rung;
    }
    return BITSPOT_OK;
}

static int is_below(int value, int end) { return (unsigned)value < (unsigned)end; }

bitspot_status bitspot_add_hit(bitspot_search *search, int margin, int level, int row, int column, int table)
{
    if (!search || !search->model || !is_below(margin, MAX_MARGIN + 1) ||
        !is_below(level, search->level_count) || !is_below(table, search->model->table_count))
        return BITSPOT_BAD_ARGUMENT;
    const bitspot_grid grid = bitspot_grid_of(search, level, table);
    if (!is_below(row, grid.rows) || !is_below(column, grid.columns)) return BITSPOT_BAD_ARGUMENT;
    bitspot_keep_hit(search, margin, level, row, column, table);
    return BITSPOT_OK;
}

bitspot_status bitspot_finish(bitspot_search *search, bitspot_box *boxes, size_t capacity, size_t *count)
{
    if (count) *count = 0;
    if (!search || !search->model || (capacity && !boxes) || !count) return BITSPOT_BAD_ARGUMENT;
    bitspot_gather(search);
    const bitspot_status status = search->model->make_boxes(search, boxes, capacity, count);
    search->model = NULL;
    return status;
}

bitspot_status bitspot_detect(const bitspot_model *model, const bitspot_frame *frame, uint32_t *work,
                              size_t work_words, bitspot_box *boxes, size_t capacity, size_t *count)
{
    bitspot_search search;
    if (count) *count = 0;
    if (frame && !frame->pixels) return BITSPOT_BAD_ARGUMENT;
    const bitspot_status status = bitspot_begin(&search, model, frame, work, work_words);
    if (status != BITSPOT_OK) return status;
    bitspot_scan(&search);
    return bitspot_finish(&search, boxes, capacity, count);
}

int bitspot_confidence(const bitspot_model *model, const bitspot_box *box)
{
    if (!model || !box || !is_below(box->label, model->label_count) || box->score < 0) return 0;
    const bitspot_knot *knot = model->labels[box->label].confidence;
    while (knot[1].score < box->score) knot++;
    int32_t along = box->score - knot->score, span = knot[1].score - knot->score;
    for (; span >> 20; span >>= 1) along >>= 1;
    return (int)(knot->thousandths + (knot[1].thousandths - knot->thousandths) * along / span);
}
