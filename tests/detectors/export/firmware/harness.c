/* Runs the cases in cases.bin, on the host or as firmware, and prints a line of numbers for each:
 * status, work words, instructions, stack bytes, and six numbers a box. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "models.h" /* MODELS, and work_words(model, width, height) */

#ifdef FIRMWARE
#include "board.h"
#else
#define MEASURE(call, instructions, stack) (call)
#endif

int main(void)
{
    static const bitspot_model *const models[] = {MODELS};
    struct {
        int32_t model, width, height, stride, format, capacity, spare_words, offset, bytes;
    } job;
    FILE *file = fopen("cases.bin", "rb");
    while (fread(&job, sizeof job, 1, file)) {
        /* Each buffer has its exact size, so that a sanitizer sees any step past it. */
        const size_t needed = work_words(job.model, job.width, job.height), words = needed + job.spare_words;
        if (job.capacity < 0) {
            printf("0 %lu 0 0\n", (unsigned long)needed);
            fseek(file, job.bytes, SEEK_CUR);
            continue;
        }
        uint8_t *pixels = malloc(job.offset + job.bytes);
        uint32_t *work = malloc(words * sizeof *work);
        bitspot_box *boxes = malloc(job.capacity * sizeof *boxes);
        if (!fread(pixels + job.offset, job.bytes, 1, file)) return 1;
        memset(work, 0xA7 + job.width, words * sizeof *work);

        const bitspot_frame frame = {pixels + job.offset, job.width, job.height, job.stride, job.format};
        unsigned long instructions = 0, stack = 0;
        size_t count = 99;
        int status;
        MEASURE(status = bitspot_detect(models[job.model], &frame, work, words, boxes, job.capacity, &count),
                instructions, stack);
        printf("%d %lu %lu %lu", status, (unsigned long)needed, instructions, stack);
        for (size_t i = 0; i < count; i++)
            printf(" %ld %ld %ld %ld %ld %ld", (long)boxes[i].x, (long)boxes[i].y, (long)boxes[i].width,
                   (long)boxes[i].height, (long)boxes[i].score, (long)boxes[i].label);
        putchar('\n');
        free(pixels);
        free(work);
        free(boxes);
    }
    return fclose(file);
}
