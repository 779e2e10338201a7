/* Cut a box's patch from the frame, even out its light, and encode it. Positions are in 1/256 px.
 *
 * A word holds the same place of the patch's four quarters, so one operation serves four cells. The codes are
 * such words too, in the order of `look->cells` and then by plane, with a code in each byte's high nibble. */
#include "bitspot_lanes.h"

#define FINE 256
#define COARSEST 460 /* a patch reads the first octave in which its pixels are closer than this */
#define CONTRAST 40  /* the mean distance from mid grey in an evened patch */
#define NOISE_FLOOR 2
#define HIGH_NIBBLES 0xF0F0F0F0u

/* The samples along one axis. */
typedef struct {
    int centre, step;
} axis;

static int position_of(axis along, int count, int index)
{
    return along.centre - ((count - 1) * along.step >> 1) + index * along.step;
}

/* Return the first of a sample's two pixels << 16, and the second one's weight. */
NOT_INLINED static uint32_t tap_of(axis along, int count, int index, int octave, int size)
{
    const int centre = floor_shift(position_of(along, count, index), octave);
    const int place = clamp(centre - FINE / 2, 0, (size - 1) * FINE);
    const int first = least(place / FINE, BITSPOT_MAX(size - 2, 0));
    return (uint32_t)(first << 16 | (place - first * FINE));
}

static int row_words(const bitspot_view *view, int octave) { return ((view->width >> octave) + 3) / 4; }

/* Return an octave from 1 up, which is made if this is its first use. */
static const uint32_t *octave_pixels(bitspot_desk *desk, int wanted)
{
    const bitspot_view *view = &desk->search->view;
    uint32_t *pixels = desk->octaves, *finer = NULL;
    for (int octave = 1;; octave++) {
        const int words = row_words(view, octave), before = row_words(view, octave - 1);
        for (int y = 0; octave > desk->octaves_made && y < view->height >> octave; y++) {
            uint32_t *second = desk->rows + BITSPOT_ROW_WORDS(view->width);
            bitspot_halve(finer ? finer + 2 * y * before : bitspot_grey_row(view, 2 * y, desk->rows),
                          finer ? finer + (2 * y + 1) * before : bitspot_grey_row(view, 2 * y + 1, second),
                          view->width >> octave, pixels + y * words);
        }
        desk->octaves_made = BITSPOT_MAX(desk->octaves_made, octave);
        if (octave == wanted) return pixels;
        finer = pixels;
        pixels += words * (view->height >> octave);
    }
}

NOT_INLINED static void blend(const uint8_t *upper, const uint8_t *lower, int down, const uint32_t *tap,
                              const uint32_t *end, uint8_t *out)
{
    do {
        const uint8_t *a = upper + (*tap >> 16), *b = lower + (*tap >> 16);
        const int right = *tap++ & 0xFFFF;
        const int above = a[0] * FINE + (a[1] - a[0]) * right, below = b[0] * FINE + (b[1] - b[0]) * right;
        *out++ = (uint8_t)((above * FINE + (below - above) * down + FINE * FINE / 2) >> 16);
    } while (tap != end);
}

/* Write `count` rows of `count` bilinear samples. */
static void sample(bitspot_desk *desk, axis across, axis down, int count, uint32_t *taps, uint8_t *out)
{
    const bitspot_view *view = &desk->search->view;
    int octave = 0;
    for (uint64_t area = (uint64_t)across.step * (uint32_t)down.step;
         area >= COARSEST * COARSEST && least(view->width, view->height) >> octave > 1; area >>= 2)
        octave++;
    const int width = view->width >> octave, height = view->height >> octave;
    for (int x = 0; x < count; x++) taps[x] = tap_of(across, count, x, octave, width);

    const uint8_t *pixels = octave ? (const uint8_t *)octave_pixels(desk, octave) : view->origin;
    const ptrdiff_t stride = octave ? 4 * row_words(view, octave) : view->down;
    const int in_place = octave || (view->format == BITSPOT_GREY && view->across == 1 && width > 1);
    /* Otherwise the patch's columns are turned into grey, in whole words where the frame allows. */
    const int left = in_place ? 0 : (int)(taps[0] >> 16) & ~1;
    bitspot_view strip;
    strip.origin = view->origin + left * view->across;
    strip.across = view->across;
    strip.down = view->down;
    strip.width = least(((int)(taps[count - 1] >> 16) + 2 - left + 7) & ~7, width - left);
    strip.format = view->format;
    for (int x = 0; x < count; x++) taps[x] -= (uint32_t)left << 16;

    const uint8_t *rows[2]; /* by their number modulo 2 */
    for (int y = 0, next_row = 0; y < count; y++, out += count) {
        const uint32_t tap = tap_of(down, count, y, octave, height);
        const int upper = (int)(tap >> 16), lower = upper + (height > 1);
        for (next_row = BITSPOT_MAX(next_row, upper); next_row <= lower; next_row++) {
            uint32_t *spare = desk->rows + (next_row & 1) * BITSPOT_ROW_WORDS(view->width);
            rows[next_row & 1] =
                in_place ? pixels + next_row * stride : (const uint8_t *)bitspot_grey_row(&strip, next_row, spare);
        }
        blend(rows[upper & 1], rows[lower & 1], tap & 0xFFFF, taps, taps + count, out);
    }
}

/* Give `count` pixels, a multiple of 4, a mean of 128 and a set contrast. Return their own, times 16. */
NOT_INLINED static int even_out(uint32_t *patch, int count)
{
    uint32_t total = 0, spread = 0;
    for (int i = 0; i < count / 4; i++) total = add_distances(total, patch[i], 0);
    const int mean = ((int)total + count / 2) / count;
    for (int i = 0; i < count / 4; i++) spread = add_distances(spread, patch[i], (uint32_t)mean * EACH_BYTE);
    const int contrast = 16 * (int)spread / count, gain = 16 * 256 * CONTRAST / (contrast + 16 * NOISE_FLOOR);
    const int offset = 128 * 256 + 128 - mean * gain;
    for (uint8_t *pixel = (uint8_t *)patch, *end = pixel + count; pixel != end; pixel++)
        *pixel = (uint8_t)clamp(floor_shift(*pixel * gain + offset, 8), 0, 255);
    return contrast;
}

/* Write `size` rows of `size` words, each from a place in the four quarters of `count` rows of bytes. */
NOT_INLINED static void fold(const uint8_t *patch, int count, int size, uint32_t *out)
{
    const int half = count - size;
    for (int y = 0; y < size; y++, patch += half)
        for (const uint8_t *lower = patch + half * count, *end = patch + size; patch != end; patch++, lower++)
            *out++ = patch[0] | (uint32_t)patch[half] << 8 | (uint32_t)lower[0] << 16 |
                     (uint32_t)lower[half] << 24;
}

/* Add one bit to a plane's codes. */
NOT_INLINED static void compare(const uint32_t *a, const uint32_t *b, uint32_t threshold, const uint16_t *cell,
                                const uint16_t *end, uint32_t *out, size_t planes)
{
    do {
#define COMPARE_CELL                                                                        \
    *out = (*out >> 1 & 0x70707070u) | (greater(subtract_bytes(a[*cell], threshold), b[*cell]) & TOP_BITS); \
    cell++, out += planes;
        COMPARE_CELL COMPARE_CELL
    } while (cell != end);
}

/* Count the rungs, of 15, that `value` reaches. Each is `growth` / 16 times the last. */
NOT_INLINED static int ladder(int value, int rung, int growth)
{
    int code = 0;
    for (; code < 15 && value >= rung; code++) rung = rung * growth >> 4;
    return code;
}

void bitspot_encode_patch(bitspot_desk *desk, const int32_t *box)
{
    const bitspot_search *search = desk->search;
    const bitspot_look *look = search->model->look;
    const int side = 8 * look->block, count = side + 2 * look->reach, size = count - side / 2;
    const int width = box[2] - box[0], height = box[3] - box[1];
    const axis across = {8 * (box[0] + box[2]), width * look->context / side};
    const axis down = {8 * (box[1] + box[3]), height * look->context / side};
    uint32_t *folded = desk->spare, *patch = folded + size * size, *out = desk->codes;
    sample(desk, across, down, count, folded, (uint8_t *)patch);
    desk->whole_codes[0] = ladder(256 * width / height, 76, 19);
    desk->whole_codes[1] = ladder(even_out(patch, count * count), 24, 21);
    fold((uint8_t *)patch, count, size, folded);

    const size_t planes = look->grey_planes + 1u + look->colour_planes;
    const uint16_t *cells = look->cells, *end = cells + side * side / 4;
    for (const bitspot_patch_comparison *bit = look->comparisons; out != desk->codes + look->grey_planes; out++)
        for (int i = 0; i < 4; i++, bit++)
            compare(folded + bit->a, folded + bit->b, bit->threshold * EACH_BYTE, cells, end, out, planes);
    const uint32_t *centre = folded + look->reach * (size + 1);
    for (const uint16_t *cell = cells; cell != end; cell++, out += planes) *out = centre[*cell] & HIGH_NIBBLES;
    uint32_t *padding = desk->codes + (end - cells) * planes; /* the last block's idle lookups read it */
    padding[0] = padding[1] = padding[2] = 0;
    if (!look->colour_planes) return;

    /* Colour has no margin, but is laid out as if it had one at the right and the bottom. */
    const bitspot_view *view = &search->view;
    for (int x = 0; x < side; x++)
        folded[x] = (uint32_t)clamp(floor_shift(position_of(across, side, x), 9), 0, (view->width - 1) / 2);
    for (int y = 0; y < side; y++) {
        const int row = clamp(floor_shift(position_of(down, side, y), 9), 0, (view->height - 1) / 2);
        const uint8_t *colours = search->colours + row * colour_stride(view);
        uint8_t *cell = (uint8_t *)patch + y * count;
        for (const uint32_t *x = folded; x != folded + side; x++) *cell++ = colours[*x];
    }
    fold((uint8_t *)patch, count, size, folded);
    out = desk->codes + look->grey_planes + 1;
    for (const uint16_t *cell = cells; cell != end; cell++, out += planes) {
        out[0] = folded[*cell] << 4 & HIGH_NIBBLES;
        if (look->colour_planes > 1) out[1] = folded[*cell] & HIGH_NIBBLES;
    }
}
