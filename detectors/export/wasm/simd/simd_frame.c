/* From RGBA pixels to grey and to colour codes. Other frames go through the portable runtime. */
#include "simd.h"

/* Four RGBA pixels, with the weights of `bitspot_grey_row`. */
static inline v128_t grey_of_four(const uint8_t *in)
{
    const v128_t pixels = wasm_v128_load(in);
    const v128_t red_blue = wasm_v128_and(pixels, wasm_i16x8_const_splat(255));
    const v128_t sum =
        wasm_i32x4_add(wasm_i32x4_dot_i16x8(red_blue, wasm_i32x4_const_splat(3735 << 16 | 9798)),
                       wasm_i32x4_dot_i16x8(wasm_u16x8_shr(pixels, 8), wasm_i32x4_const_splat(19235)));
    return wasm_u32x4_shr(wasm_i32x4_add(sum, wasm_i32x4_const_splat(16384)), 15);
}

static inline v128_t grey_of_eight(const uint8_t *in)
{
    return wasm_i16x8_narrow_i32x4(grey_of_four(in), grey_of_four(in + LANES));
}

simd_image simd_grey(const bitspot_view *view)
{
    if (view->format == BITSPOT_GREY)
        return (simd_image){view->origin, view->width, view->height, (size_t)view->down};
    const size_t stride = (size_t)(view->width + LANES - 1) / LANES * LANES;
    uint8_t *grey = simd_take(stride * (size_t)view->height), *out = grey;
    for (int y = 0; y < view->height; y++, out += stride) {
        const uint8_t *in = view->origin + y * view->down;
        if (view->format != BITSPOT_RGBA)
            bitspot_grey_row(view, y, (uint32_t *)out);
        else
            for (size_t x = 0; x < stride; x += LANES, in += 4 * LANES)
                wasm_v128_store(out + x,
                                wasm_u8x16_narrow_i16x8(grey_of_eight(in), grey_of_eight(in + 2 * LANES)));
    }
    return (simd_image){grey, view->width, view->height, stride};
}

static int has_colour(const bitspot_view *view)
{
    for (const uint8_t *in = view->origin, *end = in + view->height * view->down; in != end; in += 4)
        if (in[0] != in[1] || in[1] != in[2]) return 1;
    return 0;
}

/* One channel of the even pixels among 16. */
static inline v128_t channel_of(v128_t left, v128_t right, int channel)
{
    const v128_t mask = wasm_i32x4_const_splat(255);
    return wasm_i16x8_narrow_i32x4(wasm_v128_and(wasm_u32x4_shr(left, 8 * channel), mask),
                                   wasm_v128_and(wasm_u32x4_shr(right, 8 * channel), mask));
}

void simd_read_colours(bitspot_search *search)
{
    const bitspot_view *view = &search->view;
    /* The two planes share each word. A negative weight in the low half has borrowed from the high one. */
    v128_t terms[8][4];
    for (int bit = 0; bit < 8; bit++) {
        const bitspot_colour_tests *test = search->model->colour_tests + bit % 4;
        const uint32_t words[4] = {test->red, test->green, test->blue, test->bias};
        for (int i = 0; i < 4; i++)
            terms[bit][i] =
                wasm_i16x8_splat((int16_t)(bit < 4 ? words[i] : (words[i] + (i < 3 ? 0x8000 : 0)) >> 16));
    }
    const int stride = colour_stride(view);
    for (int y = 0; y < view->height; y += 2) {
        const uint8_t *in = view->origin + y * view->down;
        /* The last codes spill into the next row, or into the hits, which are written afterwards. */
        for (int x = 0; x < stride; x += 8, in += 4 * LANES) {
#define EVEN_PIXELS(i) \
    wasm_i32x4_shuffle(wasm_v128_load(in + i * LANES), wasm_v128_load(in + (i + 1) * LANES), 0, 2, 4, 6)
            const v128_t left = EVEN_PIXELS(0), right = EVEN_PIXELS(2);
            const v128_t red = channel_of(left, right, 0), green = channel_of(left, right, 1);
            const v128_t blue = channel_of(left, right, 2);
            v128_t codes = wasm_i16x8_const_splat(0);
            for (int bit = 7; bit >= 0; bit--) {
                v128_t sum = wasm_i16x8_add(wasm_i16x8_mul(red, terms[bit][0]), terms[bit][3]);
                sum = wasm_i16x8_add(sum, wasm_i16x8_mul(green, terms[bit][1]));
                sum = wasm_i16x8_add(sum, wasm_i16x8_mul(blue, terms[bit][2]));
                codes = wasm_i16x8_add(wasm_i16x8_add(codes, codes), wasm_u16x8_shr(sum, 15));
            }
            wasm_v128_store64_lane(search->colours + y / 2 * stride + x,
                                   wasm_u8x16_narrow_i16x8(codes, codes), 0);
        }
    }
    search->coloured = has_colour(view);
}
