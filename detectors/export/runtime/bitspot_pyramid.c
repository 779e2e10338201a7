/* From the caller's frame to the rows of a pyramid level. */
#include "bitspot_internal.h"

static uint32_t *buffered_row(const bitspot_pyramid *pyramid, int index)
{
    return pyramid->rows + (uint32_t)index * BITSPOT_ROW_WORDS(pyramid->frame->width);
}

/* Return a row of the frame as grey, converted into `spare` unless it is grey already. */
static const uint8_t *grey_row(const bitspot_frame *frame, int y, uint32_t *spare)
{
    const uint8_t *in = (const uint8_t *)frame->pixels + (size_t)y * frame->stride;
    uint8_t *out = (uint8_t *)spare, *end = out + frame->width;
    if (frame->format == BITSPOT_GREY) return in;
    if (frame->format == BITSPOT_YUYV) {
        for (; out != end; in += 2) *out++ = *in;
    } else {
        const int high = frame->format == BITSPOT_RGB565_LE;
        for (; out != end; in += 2) {
            const int pixel = in[high] << 8 | in[1 - high];
            *out++ = (uint8_t)((630 * (pixel >> 11) + 608 * (pixel >> 5 & 63) + 240 * (pixel & 31) + 128) >> 8);
        }
    }
    return (const uint8_t *)spare;
}

NOT_INLINED static void halve(const void *upper, const void *lower, int width, uint32_t *halved)
{
    const uint8_t *a = (const uint8_t *)upper, *b = (const uint8_t *)lower;
    uint8_t *out = (uint8_t *)halved, *end = out + width;
    for (; out != end; a += 2, b += 2) *out++ = (uint8_t)((a[0] + a[1] + b[0] + b[1] + 2) >> 2);
}

/* Make a row of octave 0 or 1 from the frame. */
static void fetch_row(const bitspot_pyramid *pyramid, int octave, int y, uint32_t *out)
{
    const bitspot_frame *frame = pyramid->frame;
    if (octave == 0) {
        const uint8_t *in = grey_row(frame, y, out), *end = in + frame->width;
        if (in != (uint8_t *)out)
            for (uint8_t *copy = (uint8_t *)out; in != end;) *copy++ = *in++;
    } else {
        halve(grey_row(frame, 2 * y, buffered_row(pyramid, 3)), grey_row(frame, 2 * y + 1, buffered_row(pyramid, 4)),
              frame->width >> 1, out);
    }
}

static uint32_t *kept_row(const bitspot_pyramid *pyramid, int y) { return pyramid->kept + y * pyramid->kept_stride; }

/* Keep octave 1 if it fits, which saves halving the frame for every level. Octave 2 always fits. */
static void keep_octave(bitspot_pyramid *pyramid, uint32_t *free_start, uint32_t *free_end)
{
    const int width = pyramid->frame->width, height = pyramid->frame->height;
    if (!pyramid->kept) {
        const int octave = pyramid->scale.octave > 1 ? 2 : 1;
        const size_t words = BITSPOT_OCTAVE_WORDS(width, height, octave);
        if (words > (size_t)(free_end - free_start)) return;
        pyramid->kept = free_end - words;
        pyramid->kept_octave = octave;
        pyramid->kept_stride = ((width >> octave) + 3) / 4;
        for (int y = 0; y < height >> octave; y++) {
            if (octave == 1) {
                fetch_row(pyramid, 1, y, kept_row(pyramid, y));
            } else {
                for (int i = 0; i < 2; i++) fetch_row(pyramid, 1, 2 * y + i, buffered_row(pyramid, i));
                halve(buffered_row(pyramid, 0), buffered_row(pyramid, 1), width >> 2, kept_row(pyramid, y));
            }
        }
    }
    while (pyramid->kept_octave < pyramid->scale.octave) {
        const int octave = ++pyramid->kept_octave;
        for (int y = 0; y < height >> octave; y++)
            halve(kept_row(pyramid, 2 * y), kept_row(pyramid, 2 * y + 1), width >> octave, kept_row(pyramid, y));
    }
}

/* The three source pixels under a level's pixel: the first one's index << 16, its weight << 8, and the second
 * one's weight. The three weights add up to 64. Outside the source, the box slides back inside. */
NOT_INLINED static uint32_t tap_at(int position, int ratio, int size)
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
    uint32_t *tap = pyramid->taps;
    if (scale.octave) keep_octave(pyramid, free_start, free_end);
    for (int i = 0; i < pyramid->words; i++)
        for (int strip = i < pyramid->quads ? 0 : 3; strip < 4; strip++)
            *tap++ = tap_at(left + strip * pyramid->quads + i, scale.ratio, pyramid->frame->width >> scale.octave);
    pyramid->next_row = 0;
    pyramid->last = NULL;
}

/* Rows must be asked for in order. */
static const uint32_t *source_row(bitspot_pyramid *pyramid, int y)
{
    if (pyramid->kept) return kept_row(pyramid, y);
    uint32_t *row = buffered_row(pyramid, y % 3);
    if (y >= pyramid->next_row) {
        fetch_row(pyramid, pyramid->scale.octave, y, row);
        pyramid->next_row = y + 1;
    }
    return row;
}

/* Two pixels share a multiplication. */
NOT_INLINED static void blend_rows(const uint32_t *const *rows, uint32_t tap, int words, uint32_t *out)
{
    const uint32_t first = tap >> 8 & 255, second = tap & 255, third = 64 - first - second;
    const uint32_t *a = rows[0], *b = rows[1], *c = rows[2], *end = out + words;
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

static inline uint32_t blend_columns(const uint8_t *row, uint32_t tap)
{
    const uint8_t *pixel = row + (tap >> 16);
    const uint32_t last = pixel[2];
    return (64 * last + 32 + (tap >> 8 & 255) * (pixel[0] - last) + (tap & 255) * (pixel[1] - last)) >> 6;
}

NOT_INLINED static void resample_row(const bitspot_pyramid *pyramid, const uint8_t *row, uint32_t *out)
{
    const uint32_t *tap = pyramid->taps, *start = out;
    const uint32_t *own_end = out + pyramid->quads, *end = out + pyramid->words;
    for (; out != own_end; tap += 4)
        *out++ = blend_columns(row, tap[0]) | blend_columns(row, tap[1]) << 8 | blend_columns(row, tap[2]) << 16 |
                 blend_columns(row, tap[3]) << 24;
    /* Three of the strips run on into pixels that are already made. */
    while (out != end) *out++ = *start++ >> 8 | blend_columns(row, *tap++) << 24;
}

void bitspot_level_row(bitspot_pyramid *pyramid, int y, uint32_t *out)
{
    const int width = pyramid->frame->width >> pyramid->scale.octave;
    const int height = pyramid->frame->height >> pyramid->scale.octave;
    const uint32_t tap = tap_at(y, pyramid->scale.ratio, height);
    if (pyramid->last && tap == pyramid->row_tap) { /* above or below the frame */
        for (int i = 0; i < pyramid->words; i++) out[i] = pyramid->last[i];
    } else {
        const uint32_t *rows[3];
        for (int i = 0, row = (int)(tap >> 16); i < 3; i++, row++)
            rows[i] = source_row(pyramid, row < height ? row : height - 1);
        uint32_t *blended = buffered_row(pyramid, 3);
        blend_rows(rows, tap, (width + 3) / 4, blended);
        resample_row(pyramid, (const uint8_t *)blended, out);
    }
    pyramid->row_tap = tap;
    pyramid->last = out;
}
