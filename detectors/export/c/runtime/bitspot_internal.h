/* What the runtime's files share.
 *
 * A level is made and scanned a row at a time. A row is cut into four strips of `quads` pixels, and word i
 * holds pixel i of each strip, the first in its low byte. One operation then serves four pixels, and a
 * pixel's neighbours are whole, aligned words. Each strip runs on for 2 * reach pixels into the next.
 *
 * Codes are stored two to a byte, column x in the low nibble and column x + 2 * quads in the high one, at
 *     (x * planes + plane) * plane_bytes + row,
 * where plane_bytes is the tallest window and BLOCK_ROWS - 1 more, rounded up to whole words.
 * A new row overwrites just the row that the next plane or column no longer needs. So nothing is ever moved,
 * and a cell lies at a fixed distance from its window whatever the frame's size. */
#ifndef BITSPOT_INTERNAL_H
#define BITSPOT_INTERNAL_H

#include "bitspot.h"

typedef char bitspot_needs_32_bit_int[sizeof(int) >= 4 ? 1 : -1];
#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "bitspot needs a little-endian core"
#endif

#define STEP_ONE 4096
#define MAX_MARGIN 32767
#define SUBPIXELS 16 /* boxes are in 1/16 px until the end */
#define BLOCK_ROWS 4 /* rows of windows that are scored together */
#define EACH_BYTE 0x01010101u
#define TOP_BITS 0x80808080u
#define EVEN_BYTES 0x00FF00FFu

/* The inner loops run out of registers if they are merged into their callers, or if their steps are
 * interleaved. SETTLE makes the compiler finish a value before it goes on. */
#ifdef __GNUC__
#define NOT_INLINED __attribute__((noinline))
#define SETTLE(value) __asm__ volatile("" : "+r"(value) : : "memory")
#define SETTLE_FOUR(a, b, c, d) __asm__ volatile("" : "+r"(a), "+r"(b), "+r"(c), "+r"(d) : : "memory")
#else
#define NOT_INLINED
#define SETTLE(value)
#define SETTLE_FOUR(a, b, c, d)
#endif

/* Reading the caller's bytes as words breaks the aliasing rules of standard C. */
#ifdef __GNUC__
typedef uint32_t __attribute__((may_alias)) frame_word;
#define READS_IN_PLACE 1
#else
typedef uint32_t frame_word;
#define READS_IN_PLACE 0
#endif

/* The frame halved `octave` times, and then made `ratio` / STEP_ONE times smaller. */
typedef struct {
    int octave, ratio;
} bitspot_scale;

typedef struct {
    const bitspot_view *view;
    uint32_t *rows; /* three source rows, and two of scratch */
    uint32_t *kept; /* a whole octave, once there is room for it; before that, rows are halved as needed */
    int kept_octave, kept_stride;
    /* The level being made. */
    bitspot_scale scale;
    int quads, words;            /* a strip's own pixels, and those with its run-on */
    const frame_word *recent[3]; /* source rows, by their number modulo 3 */
    int next_row;                /* the first that has not been in `recent` */
    uint32_t *taps;              /* one a column, in the order of use */
    uint32_t row_tap;            /* of the latest row */
    const uint32_t *last;        /* the latest row */
} bitspot_pyramid;

/* A table's windows in a level. */
typedef struct {
    int columns, rows;
} bitspot_grid;

/* Shifting a negative number is left to the compiler in C. */
static inline int floor_shift(int value, int bits) { return value >= 0 ? value >> bits : ~(~value >> bits); }

static inline int least(int a, int b) { return a < b ? a : b; }

static inline int clamp(int value, int low, int high) { return value < low ? low : least(value, high); }

static inline bitspot_scale split_step(int step)
{
    bitspot_scale scale = {0, 0};
    while (step >> scale.octave >= STEP_ONE * 15 / 8) scale.octave++;
    scale.ratio = step >> scale.octave;
    return scale;
}

/* Turn a centre and a size in 1/SUBPIXELS px into x, y, width and height in pixels. */
static inline void whole_pixels(int32_t *box)
{
    for (int axis = 0; axis < 2; axis++) {
        box[2 + axis] = BITSPOT_MAX((box[2 + axis] + SUBPIXELS / 2) / SUBPIXELS, 1);
        box[axis] = floor_shift(box[axis] - (box[2 + axis] - 1) * (SUBPIXELS / 2), 4);
    }
}

static inline int step_of(const bitspot_search *search, int level)
{
    return search->model->steps[search->rungs[level]];
}

/* The column or row of `search->colours` under a level's cell, in a frame of `size` pixels that way. */
static inline int colour_place(int cell, int step, int size)
{
    return cell < 0 ? 0 : least((2 * cell + 1) * step >> 13, size - 1) >> 1;
}

static inline int colour_stride(const bitspot_view *view) { return (view->width + 1) / 2; }

/* bitspot_detect.c. A grid has no columns where its table does not scan. */
bitspot_grid bitspot_grid_of(const bitspot_search *search, int level, int table);
int32_t bitspot_threshold(const bitspot_search *search, int label);

/* bitspot_frame.c. A grey row is returned in place if it is that already, and otherwise in `spare`. */
int bitspot_make_view(const bitspot_frame *frame, bitspot_view *view);
const frame_word *bitspot_grey_row(const bitspot_view *view, int y, uint32_t *spare);
void bitspot_colour_codes(const bitspot_view *view, const bitspot_colour_tests *tests, uint8_t *out);

/* bitspot_pyramid.c. A tap is the three source pixels under a level's pixel: the first one's index << 16, its
 * weight << 8, and the second one's weight. The three weights add up to 64. */
uint32_t bitspot_tap_at(int position, int ratio, int size);
void bitspot_halve(const frame_word *upper, const frame_word *lower, int width, uint32_t *out);
/* Prepare a level whose first column is `left`. The free memory may be given to an octave. */
void bitspot_start_level(bitspot_pyramid *pyramid, int left, uint32_t *free_start, uint32_t *free_end);
void bitspot_level_row(bitspot_pyramid *pyramid, int y, uint32_t *out);

/* bitspot_codes.c. `lines` are the plain line buffers and then the smoothed ones, oldest first. */
void bitspot_encode_plane(const bitspot_comparison *bits, uint32_t *const *lines, size_t strip_bytes,
                          size_t column_bytes, uint8_t *out);
void bitspot_smooth_row(uint32_t *const *three_rows, int words, uint32_t *out);

/* bitspot_scan.c, which a port may replace: pass every hit of every level to bitspot_keep_hit. */
void bitspot_scan(bitspot_search *search);

/* bitspot_hits.c */
void bitspot_keep_hit(bitspot_search *search, int margin, int level, int row, int column, int table);
void bitspot_sort_hits(bitspot_search *search);

/* bitspot_group.c. After gathering, take the groups best first: the result is the score, or 0 when none is
 * left. A box is its centre's x and y, its width and its height. */
void bitspot_gather(bitspot_search *search);
int32_t bitspot_take_group(const bitspot_search *search, int32_t *box, int32_t *seed_link);
int32_t bitspot_mean(int64_t total, int32_t weight); /* rounded half up */

/* The second look. A box has the left, top, right and bottom sides. */
#define LOOK_WIDTH 32 /* numbers that a code looks up */
#define LOOK_BLOCKS 64
#define LOOK_SIDES 4 /* the first outputs; the rest score the labels */

/* Working memory. Octaves are made when a patch first needs them. */
typedef struct {
    const bitspot_search *search;
    uint32_t *rows;    /* two of the frame's */
    uint32_t *octaves; /* from octave 1 on */
    int octaves_made;
    uint32_t *codes;  /* see bitspot_patch.c */
    uint32_t *spare;  /* for the patch, and then for the layers */
    int whole_codes[2]; /* the box's shape and the patch's contrast */
} bitspot_desk;

/* bitspot_patch.c */
void bitspot_encode_patch(bitspot_desk *desk, const int32_t *box);
/* bitspot_network.c, which a port may replace. It overwrites the codes. */
const int32_t *bitspot_run_network(const bitspot_look *look, const bitspot_desk *desk);

#endif
