#include "simd.h"

#define PAGE_BYTES 65536

extern uint8_t __heap_base[];
static uint8_t *top = __heap_base;

void *simd_take(size_t bytes)
{
    uint8_t *start = top;
    top += (bytes + 2 * SLACK - 1) / SLACK * SLACK;
    const size_t pages = (size_t)top / PAGE_BYTES + 1, present = __builtin_wasm_memory_size(0);
    if (pages > present && __builtin_wasm_memory_grow(0, pages - present) == SIZE_MAX) __builtin_trap();
    return start;
}

void simd_release(void *mark) { top = mark; }
