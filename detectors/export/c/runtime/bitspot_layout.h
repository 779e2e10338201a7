/* The data that `bitspot export` writes, and the size of the work buffer. Include bitspot.h instead. */
#ifndef BITSPOT_LAYOUT_H
#define BITSPOT_LAYOUT_H

#define BITSPOT_LAYOUT 2 /* changes whenever exported models have to be exported again */
#define BITSPOT_MAX_LEVELS 96

/* One bit of a code: pixel a - pixel b > threshold. A row is a line buffer; a column counts from -reach. */
typedef struct {
    uint8_t a_row, a_column, b_row, b_column, threshold;
    uint8_t shared; /* the pixel that all of its plane's bits have in common, if their threshold is too */
} bitspot_comparison;

enum { BITSPOT_SHARED_NONE, BITSPOT_SHARED_A, BITSPOT_SHARED_B };

/* One bit of each colour plane, in the two halves of a word: the top bit of the weighted sum. */
typedef struct {
    uint32_t red, green, blue, bias;
} bitspot_colour_tests;

/* A corner of the line from scores to confidences. */
typedef struct {
    int32_t score, thousandths;
} bitspot_knot;

typedef struct {
    const char *name, *label;          /* UTF-8, and the same text under both names */
    int32_t threshold, grey_threshold; /* the lowest score to report in colour and in grey frames */
    const bitspot_knot *confidence;    /* from a score of 0 to INT32_MAX */
    uint8_t rivals;                    /* labels with the same number exclude each other */
} bitspot_label;

typedef struct {
    /* Eight a stage. Bit 31 - code is a cell's vote, and the low half is where its code lies. */
    const uint32_t *cells;
    const uint16_t *bounds; /* a window stops when it ends a stage under its bound */
    /* The first stages again, as 256 bytes for every four cells.
     * Bits i and 4 + i of entry n are cell i's votes for the low and the high nibble of n. */
    const uint8_t *pair_votes;
    uint16_t stages, paired_stages;
    uint16_t usual_low, usual_high; /* object widths in pixels, or 0 if any is as likely */
    uint32_t box_width, box_height; /* in 1/256 cells */
    uint8_t window_width, window_height, overhang_x, overhang_y;
    uint8_t first_rung, end_rung; /* it scans these of the model's steps, without the end */
    uint8_t label;
} bitspot_table;

/* One bit of a patch's code, with its two pixels as distances in words from the top left of their reach. */
typedef struct {
    uint8_t a, b, threshold;
} bitspot_patch_comparison;

/* A layer multiplies each run of its inputs by one matrix. */
typedef struct {
    /* In the last layer, an int8_t for each output and input. In any other, two words for each group of 16
     * outputs and each input: nibbles i and 4 + i of a word are the weights plus 8 of outputs 2i and 2i + 1. */
    const void *weights;
    const int16_t *biases;
    uint16_t runs, inputs, outputs;
    uint16_t safe_inputs; /* so many products at a time add up within 16 bits */
    uint8_t shift;
} bitspot_layer;

typedef struct {
    /* Four words for each value of each code that a block reads, and then of the two whole codes. The low
     * nibbles of word i are numbers 8i to 8i + 3, and its high nibbles the next four. None is negative. */
    const uint32_t *table;
    /* 0x4000 more than each number's bias. Words 2i and 2i + 1 have numbers 4i, 4i + 2 and 4i + 1, 4i + 3. */
    const uint32_t *biases;
    const uint16_t *cells; /* a quarter of the patch, block by block, as distances in words */
    const bitspot_patch_comparison *comparisons;
    const bitspot_layer *layers;
    uint32_t desk_words;
    uint16_t code_words; /* the first part of those */
    uint16_t candidates; /* in a 640x480 frame */
    uint16_t aspect;     /* 256 * height / width of every reported box, or 0 if the shape is free */
    uint16_t narrowest, widest; /* of the boxes to report, in pixels */
    uint8_t lookups;      /* per block, padded to a multiple of 4 */
    uint8_t safe_lookups; /* so many at a time add up within 8 bits */
    uint8_t grey_planes, colour_planes, block, reach, context, layer_count, looks;
} bitspot_look;

struct bitspot_model {
    /* The lowest of the labels' thresholds. If a copy of the model changes it, it holds for every label. */
    int32_t threshold;
    int32_t exported_threshold;
    const bitspot_label *labels, *tables; /* one array under both names */
    const bitspot_table *bit_tables;
    const int32_t *steps; /* the ladder of levels, as frame pixels a cell times 4096, and then 0 */
    const bitspot_comparison *comparisons;    /* four a grey plane */
    const bitspot_colour_tests *colour_tests; /* four, or NULL */
    const bitspot_look *look;                 /* or NULL */
    /* Only the model names these functions, so a linker can drop those that no model needs. */
    void (*read_colours)(bitspot_search *search);
    bitspot_status (*make_boxes)(bitspot_search *search, bitspot_box *boxes, size_t capacity, size_t *count);
    uint32_t quad_words, fixed_words;         /* see BITSPOT_LEVEL_WORDS */
    uint8_t label_count, table_count;
    uint8_t near_levels; /* how far a group reaches */
    /* The largest of any table. */
    uint8_t window_width, window_height, overhang_x, overhang_y;
    uint8_t reach;                   /* pixels that a code reads on each side */
    uint8_t plain_rows, smooth_rows; /* line buffers */
    /* The planes that the tables read: the grey ones, and then colour plane i if bit i is set. */
    uint8_t grey_planes, colour_planes, plane_count;
    uint8_t plane_bytes; /* see bitspot_internal.h */
};

void bitspot_read_colours(bitspot_search *search);
bitspot_status bitspot_suppress(bitspot_search *search, bitspot_box *boxes, size_t capacity, size_t *count);
bitspot_status bitspot_look_again(bitspot_search *search, bitspot_box *boxes, size_t capacity, size_t *count);

/* A frame, made upright. */
typedef struct {
    const uint8_t *origin;
    ptrdiff_t across, down; /* bytes to the next pixel */
    int width, height;
    uint8_t format;
    uint8_t transposed, odd_origin; /* these tell whether a pixel is stored in an odd column */
} bitspot_view;

struct bitspot_search {
    const bitspot_model *model; /* NULL unless the search has begun */
    bitspot_view view;
    /* Two words a hit, the lowest pair being the best: MAX_MARGIN - margin and level; row, column and table. */
    uint32_t *hits;
    size_t hit_count, hit_capacity;
    uint8_t *colours;              /* both colour codes of every second pixel of every second row */
    uint32_t *scratch, *work_end;  /* the rest of the work buffer */
    int coloured;                  /* the model reads colour, and some pixel's channels differ */
    int level_count;               /* the rungs that any table scans in this frame */
    uint8_t rungs[BITSPOT_MAX_LEVELS];
};

#define BITSPOT_MAX(a, b) ((a) > (b) ? (a) : (b))
#define BITSPOT_HITS(w, h) (384 + (uint32_t)(w) * (uint32_t)(h) / 64)
#define BITSPOT_ROW_WORDS(w) ((uint32_t)(w) / 4 + 2)
#define BITSPOT_OCTAVE_WORDS(w, h, n) ((((uint32_t)(w) >> (n)) + 3) / 4 * ((uint32_t)(h) >> (n)) + 1)
#define BITSPOT_COLOUR_WORDS(w, h) ((((uint32_t)(w) + 1) / 2 * (((uint32_t)(h) + 1) / 2) + 3) / 4)

/* One level's line buffers: five source rows, `quad` words for every four columns, and a byte a row. */
#define BITSPOT_LEVEL_WORDS(w, h, step, overhang_x, quad, fixed)                                      \
    (5 * BITSPOT_ROW_WORDS(w) + ((uint32_t)(w) * 4096 / (step) + 2 * (overhang_x) + 3) / 4 * (quad) + \
     (uint32_t)(h) * 1024 / (step) + (fixed))

/* `most` for each 640x480 pixels, worked out within 32 bits. */
#define BITSPOT_CANDIDATES(w, h, most)                                                                    \
    BITSPOT_MAX((uint32_t)(w) * (most) / 307200 * (uint32_t)(h) +                                         \
                    (uint32_t)(w) * (most) % 307200 * (uint32_t)(h) / 307200, 12)
#define BITSPOT_CANDIDATE_WORDS(labels) (5 + ((uint32_t)(labels) + 1) / 2)

/* The candidates, beside the grouping and then beside a patch, two rows and the octaves. */
#define BITSPOT_LOOK_WORDS(w, h, most, labels, desk)                    \
    (BITSPOT_CANDIDATES(w, h, most) * BITSPOT_CANDIDATE_WORDS(labels) + \
     BITSPOT_MAX(5 * BITSPOT_HITS(w, h), (desk) + 2 * BITSPOT_ROW_WORDS(w) + ((uint32_t)(w) / 12 + 2) * (h) + 2))

/* The hits, beside the first level, then a quarter-size frame with the first level that reads it, and then
 * the grouping. */
#define BITSPOT_SCAN_WORDS(w, h, step, overhang_x, quad, fixed)                                         \
    (2 * BITSPOT_HITS(w, h) +                                                                           \
     BITSPOT_MAX(                                                                                       \
         BITSPOT_MAX(BITSPOT_LEVEL_WORDS(w, h, step, overhang_x, quad, fixed), 3 * BITSPOT_HITS(w, h)), \
         BITSPOT_OCTAVE_WORDS(w, h, 2) +                                                                \
             BITSPOT_LEVEL_WORDS(w, h, BITSPOT_MAX(step, 15360), overhang_x, quad, fixed)))

/* Any colour codes stay throughout. The scan and the second look take turns. */
#define BITSPOT_WORK_WORDS(w, h, step, overhang_x, quad, fixed, colour, look) \
    ((colour) * BITSPOT_COLOUR_WORDS(w, h) +                                  \
     BITSPOT_MAX(BITSPOT_SCAN_WORDS(w, h, step, overhang_x, quad, fixed), look))

#endif
