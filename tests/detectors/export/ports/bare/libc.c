/* The calls are Linux's: qemu-riscv32 serves them, and so does rp2040.mjs. */
#include "libc.h"

#include <stdarg.h>
#include <stdint.h>

enum { READ = 63, WRITE = 64, EXIT = 93 };

static long call(long number, long first, const void *second, size_t third)
{
#ifdef __riscv
    register long a0 __asm__("a0") = first, a1 __asm__("a1") = (long)second, a2 __asm__("a2") = (long)third;
    register long which __asm__("a7") = number;
    __asm__ volatile("ecall" : "+r"(a0) : "r"(a1), "r"(a2), "r"(which) : "memory");
#else
    register long a0 __asm__("r0") = first, a1 __asm__("r1") = (long)second, a2 __asm__("r2") = (long)third;
    register long which __asm__("r3") = number;
    __asm__ volatile("bkpt 0" : "+r"(a0) : "r"(a1), "r"(a2), "r"(which) : "memory");
#endif
    return a0;
}

int main(void);
void _start(void) { call(EXIT, main(), 0, 0); }

FILE *fopen(const char *name, const char *mode) { return (void)mode, (FILE *)name; }
int fclose(FILE *file) { return !file; }

size_t fread(void *to, size_t size, size_t count, FILE *file)
{
    return (void)file, (size_t)call(READ, 0, to, size * count) / size;
}

int fseek(FILE *file, long bytes, int from)
{
    for (char byte; bytes--;) fread(&byte, 1, 1, file);
    return from != SEEK_CUR;
}

int putchar(int c) { return (int)call(WRITE, 1, &c, 1); }

static void put_number(unsigned long number)
{
    if (number >= 10) put_number(number / 10);
    putchar('0' + (int)(number % 10));
}

/* Only %d, %u, %ld and %lu. */
int printf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    for (; *format; format++) {
        if (*format != '%') {
            putchar(*format);
            continue;
        }
        format += format[1] == 'l' ? 2 : 1;
        const unsigned long number = va_arg(arguments, unsigned long);
        const int negative = *format == 'd' && (long)number < 0;
        if (negative) putchar('-');
        put_number(negative ? -number : number);
    }
    va_end(arguments);
    return 0;
}

/* The harness frees all its blocks together. */
static uint64_t heap[HEAP_BYTES / 8];
static size_t used;

void *malloc(size_t size)
{
    void *block = heap + used;
    if ((used += (size + 7) / 8) > HEAP_BYTES / 8) call(EXIT, 12, 0, 0);
    return block;
}

void free(void *block) { (void)block, used = 0; }

void *memset(void *to, int byte, size_t size)
{
    while (size--) ((char *)to)[size] = (char)byte;
    return to;
}

void *memcpy(void *to, const void *from, size_t size)
{
    while (size--) ((char *)to)[size] = ((const char *)from)[size];
    return to;
}
