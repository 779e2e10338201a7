/* As much of the C library as the harness uses, for cores that have none here. Any file is standard input. */
#pragma once
#include <stddef.h>

typedef struct file FILE;
#define SEEK_CUR 1

FILE *fopen(const char *name, const char *mode);
size_t fread(void *to, size_t size, size_t count, FILE *file);
int fseek(FILE *file, long bytes, int from);
int fclose(FILE *file);
int putchar(int c);
int printf(const char *format, ...);
void *malloc(size_t size);
void free(void *block);
void *memset(void *to, int byte, size_t size);
void *memcpy(void *to, const void *from, size_t size);
