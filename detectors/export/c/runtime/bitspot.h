/* The bitspot detector in C99. It finds the same boxes as the Python package.
 * There is no heap, floating point or global state: calls with their own work buffers may run at once. */
#ifndef BITSPOT_H
#define BITSPOT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define BITSPOT_MAX_SIDE 2000 /* of a frame, in pixels */

typedef enum {
    BITSPOT_GREY,      /* one byte a pixel */
    BITSPOT_YUYV,      /* two bytes a pixel, the first of them Y */
    BITSPOT_RGB565_LE, /* two bytes a pixel: GGGBBBBB RRRRRGGG */
    BITSPOT_RGB565_BE  /* two bytes a pixel: RRRRRGGG GGGBBBBB */
} bitspot_format;

typedef struct {
    const void *pixels; /* only read, and at any alignment */
    int width, height;
    size_t stride; /* bytes from one row to the next */
    bitspot_format format;
} bitspot_frame;

typedef struct {
    int32_t x, y, width, height; /* a box may overhang the frame a little */
    int32_t score;
    int32_t label; /* its name is model->tables[label].label */
} bitspot_box;

typedef enum {
    BITSPOT_OK = 0,
    BITSPOT_MORE_BOXES = 1, /* the array holds the best boxes, and others did not fit */
    BITSPOT_BAD_ARGUMENT = -1,
    BITSPOT_SHORT_WORK = -2
} bitspot_status;

typedef struct bitspot_model bitspot_model;

/* Write up to `capacity` boxes, best first, and their number to `count`, which is 0 after an error.
 * The model's header has a macro for `work_words`. The buffer need not be cleared or kept between calls. */
bitspot_status bitspot_detect(const bitspot_model *model, const bitspot_frame *frame, uint32_t *work,
                              size_t work_words, bitspot_box *boxes, size_t capacity, size_t *count);

/* ---- The rest is for the files that `bitspot export` writes. ---- */

#define BITSPOT_LAYOUT 1 /* changes whenever exported models have to be exported again */

/* One bit of a code: pixel a - pixel b > threshold. A row is a line buffer; a column counts from -reach. */
typedef struct {
    uint8_t a_row, a_column, b_row, b_column, threshold;
} bitspot_comparison;

typedef struct {
    const char *label; /* UTF-8 */
    /* Eight a stage. Bit 31 - code is a cell's vote, and the low half is where its code lies. */
    const uint32_t *cells;
    const uint16_t *bounds; /* a window stops when it ends a stage under its bound */
    /* The first stages again, as 256 bytes for every four cells.
     * Bits i and 4 + i of entry n are cell i's votes for the low and the high nibble of n. */
    const uint8_t *pair_votes;
    uint16_t stages, paired_stages;
    uint16_t usual_low, usual_high; /* object widths in pixels, or 0 if any is as likely */
    uint32_t box_height;            /* in 1/256 cells */
    uint8_t rivals;                 /* tables with the same number exclude each other */
} bitspot_table;

struct bitspot_model {
    int32_t threshold;             /* the lowest score to report; a copy of the model may change it */
    int32_t first_step, last_step; /* the size range, as frame pixels a cell times 4096 */
    uint32_t box_width;            /* in 1/256 cells */
    uint8_t window_width, window_height, overhang_x, overhang_y;
    uint8_t reach;                   /* pixels that a code reads on each side */
    uint8_t plain_rows, smooth_rows; /* line buffers */
    uint8_t plane_count, table_count;
    uint32_t quad_words, fixed_words;      /* see BITSPOT_LEVEL_WORDS */
    const bitspot_comparison *comparisons; /* four a plane */
    const bitspot_table *tables;
};

#define BITSPOT_MAX(a, b) ((a) > (b) ? (a) : (b))
#define BITSPOT_HITS(w, h) (384 + (uint32_t)(w) * (uint32_t)(h) / 64)
#define BITSPOT_ROW_WORDS(w) ((uint32_t)(w) / 4 + 2)
#define BITSPOT_OCTAVE_WORDS(w, h, n) ((((uint32_t)(w) >> (n)) + 3) / 4 * ((uint32_t)(h) >> (n)) + 1)

/* One level's line buffers: five source rows, `quad` words for every four columns, and a byte a row. */
#define BITSPOT_LEVEL_WORDS(w, h, step, overhang_x, quad, fixed)                                      \
    (5 * BITSPOT_ROW_WORDS(w) + ((uint32_t)(w) * 4096 / (step) + 2 * (overhang_x) + 3) / 4 * (quad) + \
     (uint32_t)(h) * 1024 / (step) + (fixed))

/* The hits, and then the largest of three things that take turns: the first level; a quarter-size frame
 * with the first level that reads it; and grouping. */
#define BITSPOT_WORK_WORDS(w, h, step, overhang_x, quad, fixed)                                         \
    (2 * BITSPOT_HITS(w, h) +                                                                           \
     BITSPOT_MAX(                                                                                       \
         BITSPOT_MAX(BITSPOT_LEVEL_WORDS(w, h, step, overhang_x, quad, fixed), 3 * BITSPOT_HITS(w, h)), \
         BITSPOT_OCTAVE_WORDS(w, h, 2) +                                                                \
             BITSPOT_LEVEL_WORDS(w, h, BITSPOT_MAX(step, 15360), overhang_x, quad, fixed)))

#ifdef __cplusplus
}
#endif
#endif
