/* Pyramid, codes and scores, in the same integers as the CPU's scanner.
 *
 * Levels are cut into tiles, and each tile has a slot of `rows` rows of STRIDE bytes in every image of the
 * scratch buffer: pixels, smoothed pixels, then one image per plane. A work-group takes BAND rows of one
 * tile, and its work-items take neighbouring runs of LANES columns.
 */

#define JOIN(a, b) a##b
#define WIDE(name, lanes) JOIN(name, lanes)
typedef WIDE(uchar, LANES) bytes;
typedef WIDE(short, LANES) shorts;
#define LOAD(pointer) WIDE(vload, LANES)(0, pointer)
#define STORE(vector, pointer) WIDE(vstore, LANES)(vector, 0, pointer)
#define ONE 4096
#define STAGE 8

typedef struct {
    int level, offset, width, height, ratio, step, frame_width, frame_height;
    uint tables;
    int left, top, columns, rows;
} Tile;
typedef struct { int width, height, reach, planes, images, tables, rows; } Shape; /* the largest window */
typedef struct { int width, height, overhang_x, overhang_y, first_stage, end_stage; } Table;
typedef struct { int ax, ay, bx, by, threshold, smooth; } Comparison;

#define FOR_ROWS(y, end) for (int y = get_group_id(0) * BAND; y < min((int)(get_group_id(0) + 1) * BAND, end); y++)
#define FOR_COLUMNS(x, end, lanes) for (int x = get_local_id(0) * lanes; x < (end); x += get_local_size(0) * lanes)

static inline global uchar *slot(global uchar *scratch, Shape shape, int image)
{
    return scratch + (get_group_id(1) * shape.images + image) * shape.rows * STRIDE;
}

/* The three source pixels under a level's pixel, and their weights out of 64. */
typedef struct { int at[3], weight[3]; } Taps;

static inline Taps taps(int position, int ratio, int size)
{
    const int span = min(max(ratio, ONE), size * ONE);
    const int start = clamp(position * ratio + ((ratio - span) >> 1), 0, size * ONE - span);
    const int inside = ONE - start % ONE, at = start / ONE;
    const int first = (inside * 64 + span / 2) / span;
    const int first_two = min(64, ((inside + ONE) * 64 + span / 2) / span);
    const Taps result = {{at, min(at + 1, size - 1), min(at + 2, size - 1)},
                         {first, first_two - first, 64 - first_two}};
    return result;
}

kernel void resample(global const Tile *tiles, global const Shape *shape, global uchar *scratch,
                     global const uchar *octaves)
{
    const Tile tile = tiles[get_group_id(1)];
    const int reach = shape->reach, rows = tile.rows + shape->height - 1 + 2 * reach;
    if (get_group_id(0) * BAND >= rows)
        return;
    global uchar *pixels = slot(scratch, *shape, 0);
    Taps down[BAND];
    FOR_ROWS(y, rows)
        down[y % BAND] = taps(tile.top - reach + y, tile.ratio, tile.height);
    FOR_COLUMNS(x, tile.columns + shape->width - 1 + 2 * reach, 1) {
        const Taps across = taps(tile.left - reach + x, tile.ratio, tile.width);
        FOR_ROWS(y, rows) {
            int blend = 32;
            for (int i = 0; i < 3; i++) {
                global const uchar *source = octaves + tile.offset + across.at[i];
                int column = 32;
                for (int j = 0; j < 3; j++)
                    column += source[down[y % BAND].at[j] * tile.width] * down[y % BAND].weight[j];
                blend += (column >> 6) * across.weight[i];
            }
            pixels[y * STRIDE + x] = blend >> 6;
        }
    }
}

static inline bytes blur(bytes before, bytes centre, bytes after)
{
    return rhadd(rhadd(before, after), centre);
}

static inline bytes blur_down(global const uchar *top)
{
    return blur(LOAD(top), LOAD(top + STRIDE), LOAD(top + 2 * STRIDE));
}

kernel void smooth(global const Tile *tiles, global const Shape *shape, global uchar *scratch)
{
    const Tile tile = tiles[get_group_id(1)];
    const int margin = 2 * shape->reach - 3;
    global const uchar *pixels = slot(scratch, *shape, 0);
    global uchar *smoothed = slot(scratch, *shape, 1) + STRIDE + 1;
    FOR_ROWS(y, tile.rows + shape->height + margin) FOR_COLUMNS(x, tile.columns + shape->width + margin, LANES) {
        global const uchar *corner = pixels + y * STRIDE + x;
        STORE(blur(blur_down(corner), blur_down(corner + 1), blur_down(corner + 2)), smoothed + y * STRIDE + x);
    }
}

kernel void encode(global const Tile *tiles, global const Shape *shape, global uchar *scratch,
                   global const Comparison *comparisons)
{
    const Tile tile = tiles[get_group_id(1)];
    const Shape size = *shape;
    for (int plane = 0; plane < size.planes; plane++) {
        global const Comparison *bits = comparisons + 4 * plane;
        global const uchar *pixels = slot(scratch, size, bits->smooth) + size.reach * (STRIDE + 1);
        global uchar *codes = slot(scratch, size, 2 + plane);
        FOR_ROWS(y, tile.rows + size.height - 1) FOR_COLUMNS(x, tile.columns + size.width - 1, LANES) {
            bytes code = 0;
            for (int i = 0; i < 4; i++) {
                const Comparison bit = bits[i];
                const bytes a = LOAD(pixels + (y + bit.ay) * STRIDE + x + bit.ax);
                const bytes b = LOAD(pixels + (y + bit.by) * STRIDE + x + bit.bx);
                code |= select((bytes)0, (bytes)(1 << i), a > add_sat(b, (bytes)bit.threshold));
            }
            STORE(code, codes + y * STRIDE + x);
        }
    }
}

static inline int colour_place(int cell, int step, int side)
{
    return clamp((2L * cell + 1) * step >> 13, 0L, side - 1L) >> 1;
}

kernel void sample_colours(global const Tile *tiles, global const Shape *shape, global uchar *scratch,
                           global const uchar *colours)
{
    const Tile tile = tiles[get_group_id(1)];
    global uchar *first = slot(scratch, *shape, 2 + shape->planes), *second = first + shape->rows * STRIDE;
    FOR_ROWS(y, tile.rows + shape->height - 1) {
        const int row = colour_place(tile.top + y, tile.step, tile.frame_height) * ((tile.frame_width + 1) / 2);
        FOR_COLUMNS(x, tile.columns + shape->width - 1, 1) {
            const uchar both = colours[row + colour_place(tile.left + x, tile.step, tile.frame_width)];
            first[y * STRIDE + x] = both & 15;
            second[y * STRIDE + x] = both >> 4;
        }
    }
}

/* `cells` has an offset and a word for each cell. A hit is tile, row << 8 | column, table and margin. */
kernel void score(global const Tile *tiles, global const Shape *shape, global uchar *scratch,
                  global const Table *tables, global const int2 *cells, global const int *bounds,
                  global ushort4 *hits, global int *count)
{
    const Tile tile = tiles[get_group_id(1)];
    global const uchar *codes = slot(scratch, *shape, 2);
    const short numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    for (int table = 0; table < shape->tables; table++) {
        if (!(tile.tables >> table & 1))
            continue;
        /* This table's windows, counted from the tile's corner. */
        const Table own = tables[table];
        const int first = own.first_stage, end = own.end_stage;
        const int left = max(-own.overhang_x - tile.left, 0), top = -own.overhang_y - tile.top;
        const int across = tile.frame_width * ONE / tile.step, down = tile.frame_height * ONE / tile.step;
        const int right = min(across - own.width + own.overhang_x + 1 - tile.left, tile.columns);
        const int bottom = min(down - own.height + own.overhang_y + 1 - tile.top, tile.rows);
        FOR_ROWS(y, bottom) FOR_COLUMNS(x, y < top ? 0 : right, LANES) {
            shorts total = 0, alive = (LOAD(numbers) >= (shorts)(left - x)) & (LOAD(numbers) < (shorts)(right - x));
            for (int stage = first; stage < end && any(alive); stage++) {
                for (int i = 0; i < STAGE; i++) {
                    const int2 cell = cells[stage * STAGE + i];
                    const shorts code = WIDE(convert_short, LANES)(LOAD(codes + y * STRIDE + x + cell.s0));
                    total += (shorts)(cell.s1) >> code & (shorts)1;
                }
                alive &= total >= (shorts)bounds[stage];
            }
            if (!any(alive))
                continue;
            short margins[LANES];
            STORE((total - (shorts)bounds[end - 1]) | ~alive, margins);
            for (int lane = 0; lane < LANES; lane++)
                if (margins[lane] >= 0)
                    hits[atomic_inc(count)] = (ushort4)(get_group_id(1), y << 8 | (x + lane), table, margins[lane]);
        }
    }
}
