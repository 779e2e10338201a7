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

/* The bytes of a pixel, in the order of their addresses. */
typedef enum {
    BITSPOT_GREY,
    BITSPOT_YUYV,      /* Y, and then U in even columns and V in odd ones */
    BITSPOT_RGB565_LE, /* GGGBBBBB RRRRRGGG */
    BITSPOT_RGB565_BE, /* RRRRRGGG GGGBBBBB */
    BITSPOT_RGB888,
    BITSPOT_RGBA, /* the fourth byte is ignored */
    BITSPOT_BGR888,
    /* How to make the frame upright: mirror it left to right, and then turn it clockwise. */
    BITSPOT_TURN_90 = 16,
    BITSPOT_TURN_180 = 32,
    BITSPOT_TURN_270 = 48,
    BITSPOT_MIRROR = 64
} bitspot_format;

/* Such as BITSPOT_WITH(BITSPOT_YUYV, BITSPOT_TURN_90). Boxes are then in the upright frame. */
#define BITSPOT_WITH(format, turns) ((bitspot_format)((format) | (turns)))

typedef struct {
    const void *pixels; /* only read, and at any alignment */
    int width, height;  /* as stored */
    size_t stride;      /* bytes from one row to the next */
    bitspot_format format;
} bitspot_frame;

typedef struct {
    int32_t x, y, width, height; /* a box may overhang the frame a little */
    int32_t score;
    int32_t label; /* its name is model->labels[label].name */
} bitspot_box;

typedef enum {
    BITSPOT_OK = 0,
    BITSPOT_MORE_BOXES = 1, /* the array holds the best boxes, and others did not fit */
    BITSPOT_BAD_ARGUMENT = -1,
    BITSPOT_SHORT_WORK = -2
} bitspot_status;

typedef struct bitspot_model bitspot_model;
typedef struct bitspot_search bitspot_search;

/* Write up to `capacity` boxes, best first, and their number to `count`, which is 0 after an error.
 * The model's header has a macro for `work_words`, which takes the upright frame's width and height.
 * The buffer need not be cleared or kept between calls. */
bitspot_status bitspot_detect(const bitspot_model *model, const bitspot_frame *frame, uint32_t *work,
                              size_t work_words, bitspot_box *boxes, size_t capacity, size_t *count);

/* The chance that a box is right, in thousandths. It is within 0.01 of Python's. */
int bitspot_confidence(const bitspot_model *model, const bitspot_box *box);

/* The same in three steps, for hits that something else has found, such as the FPGA core. Add any number of
 * hits, in any order. The pixels and the work buffer are in use until the finish. A model with no second
 * look needs no pixels, so they may be NULL. */
bitspot_status bitspot_begin(bitspot_search *search, const bitspot_model *model, const bitspot_frame *frame,
                             uint32_t *work, size_t work_words);
bitspot_status bitspot_add_hit(bitspot_search *search, int margin, int level, int row, int column, int table);
bitspot_status bitspot_finish(bitspot_search *search, bitspot_box *boxes, size_t capacity, size_t *count);

#include "bitspot_layout.h"

#ifdef __cplusplus
}
#endif
#endif
