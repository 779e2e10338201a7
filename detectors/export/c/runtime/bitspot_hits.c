/* Keep the best hits. */
#include "bitspot_internal.h"

static uint64_t key_of(const uint32_t *hit) { return (uint64_t)hit[0] << 32 | hit[1]; }

static void put(uint32_t *hit, uint64_t key)
{
    hit[0] = (uint32_t)(key >> 32);
    hit[1] = (uint32_t)key;
}

/* The hits are a heap with the worst on top. This replaces the top. */
NOT_INLINED static void replace_worst(uint32_t *heap, size_t count, uint64_t key)
{
    size_t hole = 0;
    for (size_t child = 1; child < count; hole = child, child = 2 * hole + 1) {
        if (child + 1 < count && key_of(heap + 2 * child + 2) > key_of(heap + 2 * child)) child++;
        if (key_of(heap + 2 * child) < key) break;
        put(heap + 2 * hole, key_of(heap + 2 * child));
    }
    put(heap + 2 * hole, key);
}

void bitspot_keep_hit(bitspot_search *search, int margin, int level, int row, int column, int table)
{
    const uint64_t key =
        (uint64_t)((MAX_MARGIN - margin) << 7 | level) << 32 | (uint32_t)(row << 18 | column << 5 | table);
    uint32_t *heap = search->hits;
    if (search->hit_count < search->hit_capacity) {
        size_t hole = search->hit_count++;
        for (; hole && key_of(heap + (hole - 1) / 2 * 2) < key; hole = (hole - 1) / 2)
            put(heap + 2 * hole, key_of(heap + (hole - 1) / 2 * 2));
        put(heap + 2 * hole, key);
    } else if (key < key_of(heap)) {
        replace_worst(heap, search->hit_count, key);
    }
}

void bitspot_sort_hits(bitspot_search *search)
{
    for (size_t count = search->hit_count; count-- > 1;) {
        const uint64_t last = key_of(search->hits + 2 * count);
        put(search->hits + 2 * count, key_of(search->hits));
        replace_worst(search->hits, count, last);
    }
}
