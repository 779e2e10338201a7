/* From the frame's grey rows to the rows of a pyramid level. */
#include "bitspot_lanes.h"

static uint32_t *buffered_row(const bitspot_pyramid *pyramid, int index)
{
    return pyramid->rows + (uint32_t)index * BITSPOT_ROW_WORDS(pyramid->view->width);
}

/* Return two pixels in the even bytes. */
static inline uint32_t halve_words(uint32_t a, uint32_t b)
{
    return add_odd(add_even(add_odd(add_even(0x00020002, a), a), b), b) >> 2 & EVEN_BYTES;
}

NOT_INLINED void bitspot_halve(const frame_word *a, const frame_word *b, int width, uint32_t *out)
{
    for (const uint32_t *end = out + (width + 3) / 4; out != end; a += 2, b += 2)
        *out++ = pack_even(halve_words(a[0], b[0]), halve_words(a[1], b[1]));
}

NOT_INLINED static const frame_word *halve_frame_row(const bitspot_pyramid *pyramid, int y, uint32_t *out)
{
    const frame_word *upper = bitspot_grey_row(pyramid->view, 2 * y, buffered_row(pyramid, 3));
    const frame_word *lower = bitspot_grey_row(pyramid->view, 2 * y + 1, buffered_row(pyramid, 4));
    bitspot_halve(upper, lower, pyramid->view->width >> 1, out);
    return out;
}

static uint32_t *kept_row(const bitspot_pyramid *pyramid, int y)
{
    return pyramid->kept + y * pyramid->kept_stride;
}

/* Keep octave 1 if it fits, which saves halving the frame for every level. Octave 2 always fits. */
static void keep_octave(bitspot_pyramid *pyramid, uint32_t *free_start, uint32_t *free_end)
{
    const int width = pyramid->view->width, height = pyramid->view->height;
    if (!pyramid->kept) {
        const int octave = pyramid->scale.octave > 1 ? 2 : 1;
        const size_t words = BITSPOT_OCTAVE_WORDS(width, height, octave);
        if (words > (size_t)(free_end - free_start)) return;
        pyramid->kept = free_end - words;
        pyramid->kept_octave = octave;
        pyramid->kept_stride = ((width >> octave) + 3) / 4;
        for (int y = 0; y < height >> octave; y++) {
            if (octave == 1)
                halve_frame_row(pyramid, y, kept_row(pyramid, y));
            else
                bitspot_halve(halve_frame_row(pyramid, 2 * y, buffered_row(pyramid, 0)),
                              halve_frame_row(pyramid, 2 * y + 1, buffered_row(pyramid, 1)), width >> 2,
                              kept_row(pyramid, y));
        }
    }
    while (pyramid->kept_octave < pyramid->scale.octave) {
        const int octave = ++pyramid->kept_octave;
        for (int y = 0; y < height >> octave; y++)
            bitspot_halve(kept_row(pyramid, 2 * y), kept_row(pyramid, 2 * y + 1), width >> octave,
                          kept_row(pyramid, y));
    }
}

/* Outside the source, the box slides back inside. */
NOT_INLINED uint32_t bitspot_tap_at(int position, int ratio, int size)
{
    int span = BITSPOT_MAX(ratio, STEP_ONE);
    if (span > size * STEP_ONE) span = size * STEP_ONE;
    int start = BITSPOT_MAX(position * ratio + floor_shift(ratio - span, 1), 0);
    if (start > size * STEP_ONE - span) start = size * STEP_ONE - span;
    const uint32_t whole = (uint32_t)span, inside = STEP_ONE - (uint32_t)start % STEP_ONE;
    const uint32_t first = (inside * 64 + whole / 2) / whole;
    const uint32_t first_two = ((inside + STEP_ONE) * 64 + whole / 2) / whole;
    return (uint32_t)start / STEP_ONE << 16 | first << 8 | ((first_two < 64 ? first_two : 64) - first);
}

void bitspot_start_level(bitspot_pyramid *pyramid, int left, uint32_t *free_start, uint32_t *free_end)
{
    const bitspot_scale scale = pyramid->scale;
    const int width = pyramid->view->width >> scale.octave;
    uint32_t *tap = pyramid->taps;
    if (scale.octave) keep_octave(pyramid, free_start, free_end);
    for (int i = 0; i < pyramid->words; i++)
        for (int strip = i < pyramid->quads ? 0 : 3; strip < 4; strip++)
            *tap++ = bitspot_tap_at(left + strip * pyramid->quads + i, scale.ratio, width);
    pyramid->next_row = 0;
    pyramid->last = NULL;
}

/* Rows must be asked for in order. */
static const frame_word *source_row(bitspot_pyramid *pyramid, int y)
{
    if (pyramid->kept) return kept_row(pyramid, y);
    if (y >= pyramid->next_row) {
        uint32_t *row = buffered_row(pyramid, y % 3);
        pyramid->recent[y % 3] = pyramid->scale.octave ? halve_frame_row(pyramid, y, row)
                                                       : bitspot_grey_row(pyramid->view, y, row);
        pyramid->next_row = y + 1;
    }
    return pyramid->recent[y % 3];
}

/* Two pixels share a multiplication. */
NOT_INLINED static void blend_rows(const frame_word *const *rows, uint32_t tap, int words, uint32_t *out)
{
    const uint32_t first = tap >> 8 & 255, second = tap & 255, third = 64 - first - second;
    const frame_word *a = rows[0], *b = rows[1], *c = rows[2];
    const uint32_t *end = out + words;
    do {
        uint32_t even = 0x00200020 + (*a & EVEN_BYTES) * first + (*b & EVEN_BYTES) * second;
        uint32_t odd = 0x00200020 + (*a++ >> 8 & EVEN_BYTES) * first + (*b++ >> 8 & EVEN_BYTES) * second;
        if (third) {
            even += (*c & EVEN_BYTES) * third;
            odd += (*c++ >> 8 & EVEN_BYTES) * third;
        }
        *out++ = (even >> 6 & EVEN_BYTES) | (odd << 2 & ~EVEN_BYTES);
    } while (out != end);
}

/* Only the low byte of the result counts. */
static inline uint32_t blend_columns(const uint8_t *row, uint32_t tap)
{
    const uint8_t *pixel = row + (tap >> 16);
    const uint32_t last = pixel[2];
    uint32_t blend =
        last + ((32 + (tap >> 8 & 255) * (pixel[0] - last) + (tap & 255) * (pixel[1] - last)) >> 6);
    SETTLE(blend);
    return blend;
}

NOT_INLINED static void resample_row(const bitspot_pyramid *pyramid, const uint8_t *row, uint32_t *out)
{
    const uint32_t *tap = pyramid->taps, *start = out;
    const uint32_t *own_end = out + pyramid->quads, *end = out + pyramid->words;
    for (uint8_t *pixel = (uint8_t *)out; out != own_end; out++) {
        *pixel++ = (uint8_t)blend_columns(row, *tap++);
        *pixel++ = (uint8_t)blend_columns(row, *tap++);
        *pixel++ = (uint8_t)blend_columns(row, *tap++);
        *pixel++ = (uint8_t)blend_columns(row, *tap++);
    }
    /* Three of the strips run on into pixels that are already made. */
    while (out != end) *out++ = *start++ >> 8 | blend_columns(row, *tap++) << 24;
}

void bitspot_level_row(bitspot_pyramid *pyramid, int y, uint32_t *out)
{
    const int width = pyramid->view->width >> pyramid->scale.octave;
    const int height = pyramid->view->height >> pyramid->scale.octave;
    const uint32_t tap = bitspot_tap_at(y, pyramid->scale.ratio, height);
    if (pyramid->last && tap == pyramid->row_tap) { /* above or below the frame */
        for (int i = 0; i < pyramid->words; i++) out[i] = pyramid->last[i];
    } else {
        const frame_word *rows[3];
        for (int i = 0, row = (int)(tap >> 16); i < 3; i++, row++)
            rows[i] = source_row(pyramid, row < height ? row : height - 1);
        uint32_t *blended = buffered_row(pyramid, 3);
        blend_rows(rows, tap, (width + 3) / 4, blended);
        resample_row(pyramid, (const uint8_t *)blended, out);
    }
    pyramid->row_tap = tap;
    pyramid->last = out;
}
