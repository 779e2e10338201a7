/* Runs the cases in cases.bin, on the host or as firmware, and prints a line of numbers for each:
 * status, work words, instructions, stack bytes, and seven numbers a box. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "models.h" /* MODELS, and work_words(model, width, height) */

#ifdef FIRMWARE
#include "board.h"
#else
#define MEASURE(call, instructions, stack) (call)
#endif

typedef struct {
    int32_t margin, level, row, column, table;
} hit;

int main(void)
{
    static const bitspot_model *const models[] = {MODELS};
    struct {
        int32_t model, width, height, stride, format, capacity, spare_words, offset, bytes, hits;
    } job;
    FILE *file = fopen("cases.bin", "rb");
    while (fread(&job, sizeof job, 1, file)) {
        /* Each buffer has its exact size, so that a sanitizer sees any step past it. */
        const size_t needed = job.format & BITSPOT_TURN_90 ? work_words(job.model, job.height, job.width)
                                                           : work_words(job.model, job.width, job.height);
        const size_t words = needed + job.spare_words;
        if (job.capacity < 0) {
            printf("0 %lu 0 0\n", (unsigned long)needed);
            fseek(file, job.bytes, SEEK_CUR);
            continue;
        }
        uint8_t *pixels = malloc(job.offset + job.bytes);
        uint32_t *work = malloc(words * sizeof *work);
        bitspot_box *boxes = malloc(job.capacity * sizeof *boxes);
        hit *hits = malloc((job.hits + 2) * sizeof *hits);
        if (job.hits > 0 && !fread(hits, job.hits * sizeof *hits, 1, file)) return 1;
        if (!fread(pixels + job.offset, job.bytes, 1, file)) return 1;
        memset(work, 0xA7 + job.width, words * sizeof *work);

        const bitspot_frame frame = {pixels + job.offset, job.width, job.height, job.stride, job.format};
        unsigned long instructions = 0, stack = 0;
        size_t count = 99;
        int status;
        const bitspot_model *model = models[job.model];
        if (job.hits < 0) {
            MEASURE(status = bitspot_detect(model, &frame, work, words, boxes, job.capacity, &count),
                    instructions, stack);
        } else {
            bitspot_search search;
            status = bitspot_begin(&search, model, &frame, work, words);
            for (const hit *h = hits; h != hits + job.hits; h++)
                status |= bitspot_add_hit(&search, h->margin, h->level, h->row, h->column, h->table);
            status |= bitspot_finish(&search, boxes, job.capacity, &count);
        }
        printf("%d %lu %lu %lu", status, (unsigned long)needed, instructions, stack);
        for (size_t i = 0; i < count; i++)
            printf(" %ld %ld %ld %ld %ld %ld %d", (long)boxes[i].x, (long)boxes[i].y, (long)boxes[i].width,
                   (long)boxes[i].height, (long)boxes[i].score, (long)boxes[i].label,
                   bitspot_confidence(model, boxes + i));
        putchar('\n');
        free(hits);
        free(pixels);
        free(work);
        free(boxes);
    }
    return fclose(file);
}
