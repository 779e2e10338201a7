/* From the caller's pixels to upright rows of grey, and to colour codes. */
#include "bitspot_lanes.h"

#define FORMAT_BITS 15
#define TURN_BITS 48

/* Return 0 if the frame makes no sense. */
int bitspot_make_view(const bitspot_frame *frame, bitspot_view *view)
{
    const int format = frame->format & FORMAT_BITS, turn = frame->format & TURN_BITS;
    const int bytes = 0x3432221 >> 4 * (format & 7) & 15; /* a digit a format */
    if (format > BITSPOT_BGR888 || (unsigned)frame->format >= 2 * BITSPOT_MIRROR || frame->width < 1 ||
        frame->width > BITSPOT_MAX_SIDE || frame->height < 1 || frame->height > BITSPOT_MAX_SIDE ||
        frame->stride < (size_t)(frame->width * bytes) ||
        frame->stride > SIZE_MAX / 2 / BITSPOT_MAX_SIDE) /* which catches a negative stride */
        return 0;
    const int transposed = turn == BITSPOT_TURN_90 || turn == BITSPOT_TURN_270;
    const int from_bottom = turn == BITSPOT_TURN_90 || turn == BITSPOT_TURN_180;
    const int from_right = (turn >= BITSPOT_TURN_180) != ((frame->format & BITSPOT_MIRROR) != 0);
    const int x = from_right ? frame->width - 1 : 0, y = from_bottom ? frame->height - 1 : 0;
    const ptrdiff_t stride = (ptrdiff_t)frame->stride;
    const ptrdiff_t next_column = from_right ? -bytes : bytes, next_row = from_bottom ? -stride : stride;
    view->origin = frame->pixels ? (const uint8_t *)frame->pixels + y * stride + x * bytes : NULL;
    view->across = transposed ? next_row : next_column;
    view->down = transposed ? next_column : next_row;
    view->width = transposed ? frame->height : frame->width;
    view->height = transposed ? frame->width : frame->height;
    view->format = (uint8_t)format;
    view->transposed = (uint8_t)transposed;
    view->odd_origin = x & 1;
    return 1;
}

static inline uint8_t grey_of_565(int pixel)
{
    return (uint8_t)((630 * (pixel >> 11) + 608 * (pixel >> 5 & 63) + 240 * (pixel & 31) + 128) >> 8);
}

static inline uint32_t swap_bytes(uint32_t pixels)
{
#if defined(__ARM_ARCH) && !defined(__aarch64__) && defined(__GNUC__)
    __asm__("rev16 %0, %0" : "+l"(pixels));
    return pixels;
#else
    return (pixels >> 8 & EVEN_BYTES) | (pixels & EVEN_BYTES) << 8;
#endif
}

NOT_INLINED static void aligned_565_row(const frame_word *in, int big_endian, uint32_t *out, const void *end)
{
    uint32_t red = 630, green = 608, blue = 240, half = 0x00800080, five = 0x001F001F, six = 0x003F003F;
    SETTLE_FOUR(red, green, blue, half); /* or the compiler would multiply by shifting and adding */
    SETTLE(five);
    SETTLE(six);
#define GREYS(two) \
    ((half + red * (two >> 11 & five) + green * (two >> 5 & six) + blue * (two & five)) >> 8 & EVEN_BYTES)
    do {
        uint32_t left = *in++, right = *in++;
        if (big_endian) left = swap_bytes(left), right = swap_bytes(right);
        *out++ = pack_even(GREYS(left), GREYS(right));
    } while (out != end);
}

const frame_word *bitspot_grey_row(const bitspot_view *view, int y, uint32_t *spare)
{
    const uint8_t *in = view->origin + y * view->down;
    const ptrdiff_t across = view->across;
    const int aligned = READS_IN_PLACE && (uintptr_t)in % 4 == 0 && view->width % 8 == 0;
    uint8_t *out = (uint8_t *)spare, *end = out + view->width;
    ptrdiff_t at = 0;
    if (view->format <= BITSPOT_YUYV) {
        if (aligned && across == 1) return (const void *)in;
        for (; out != end; at += across) *out++ = in[at];
    } else if (view->format <= BITSPOT_RGB565_BE) {
        const int low = view->format == BITSPOT_RGB565_BE;
        if (aligned && across == 2)
            aligned_565_row((const void *)in, low, spare, end);
        else
            for (; out != end; at += across) *out++ = grey_of_565(in[at + 1 - low] << 8 | in[at + low]);
    } else {
        const int first = view->format == BITSPOT_BGR888 ? 3735 : 9798, last = 3735 + 9798 - first;
        for (; out != end; at += across)
            *out++ = (uint8_t)((first * in[at] + 19235 * in[at + 1] + last * in[at + 2] + 16384) >> 15);
    }
    return spare;
}

/* Return red, green and blue from the lowest byte up. `odd` says that the pixel is stored in an odd column. */
NOT_INLINED static uint32_t colour_at(const uint8_t *in, int format, int odd)
{
    int red = in[0], green = red, blue = red;
    if (format >= BITSPOT_RGB888) {
        red = in[format == BITSPOT_BGR888 ? 2 : 0];
        green = in[1];
        blue = in[format == BITSPOT_BGR888 ? 0 : 2];
    } else if (format >= BITSPOT_RGB565_LE) {
        const int low = format == BITSPOT_RGB565_BE, pixel = in[1 - low] << 8 | in[low];
        red = (pixel >> 11) * 33 >> 2;
        green = (pixel >> 5 & 63) * 65 >> 4;
        blue = (pixel & 31) * 33 >> 2;
    } else if (format == BITSPOT_YUYV) {
        const int u = in[1 - 2 * odd] - 128, v = in[3 - 2 * odd] - 128;
        red = clamp(red + floor_shift(359 * v + 128, 8), 0, 255);
        green = clamp(green + floor_shift(128 - 88 * u - 183 * v, 8), 0, 255);
        blue = clamp(blue + floor_shift(454 * u + 128, 8), 0, 255);
    }
    return (uint32_t)(red | green << 8 | blue << 16);
}

static int has_colour(const bitspot_view *view)
{
    if (view->format == BITSPOT_GREY) return 0;
    if (!view->origin) return 1;
    for (int y = 0; y < view->height; y++)
        for (int x = 0; x < view->width; x++) {
            const int odd = (view->odd_origin + (view->transposed ? y : x)) & 1;
            const uint32_t colour = colour_at(view->origin + y * view->down + x * view->across, view->format, odd);
            if ((colour ^ colour >> 8) & 0xFFFF) return 1;
        }
    return 0;
}

void bitspot_colour_codes(const bitspot_view *view, const bitspot_colour_tests *tests, uint8_t *out)
{
    for (int y = 0; y < view->height; y += 2) {
        const uint8_t *row = view->origin + y * view->down;
        for (int x = 0; x < view->width; x += 2) {
            const uint32_t colour = colour_at(row + x * view->across, view->format, view->odd_origin);
            const uint32_t red = colour & 255, green = colour >> 8 & 255, blue = colour >> 16;
            uint32_t bits = 0;
#define TEST(i) \
    bits = bits >> 1 |  \
           ((tests[i].bias + tests[i].red * red + tests[i].green * green + tests[i].blue * blue) & 0x80008000u);
            TEST(0) TEST(1) TEST(2) TEST(3)
            *out++ = (uint8_t)(bits >> 12 | bits >> 24);
        }
    }
}

void bitspot_read_colours(bitspot_search *search)
{
    if (search->view.origin) bitspot_colour_codes(&search->view, search->model->colour_tests, search->colours);
    search->coloured = has_colour(&search->view);
}
