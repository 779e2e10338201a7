/* Bare metal on QEMU's mps2-an386. Files and printing go through semihosting. */
#include <stdint.h>
#include <stdlib.h>

#define TIMER ((volatile uint32_t *)0x40000000) /* control, value, reload */
#define CONFIGURATION (*(volatile uint32_t *)0xE000ED14)
#define TRAP_UNALIGNED 8u
#define PAINT 0x5AC3A53Cu
#define PAINTED_WORDS 1024

void _start(void);

/* With -icount shift=6 an instruction takes 64 ns, and the timer counts down every 40. */
static uint32_t ticks_to_instructions(uint32_t ticks) { return (uint32_t)((uint64_t)ticks * 40 / 64); }

static void fault(void) { _Exit(70); }

/* Start the timer, and check it against a loop of known length. */
static void reset(void)
{
    uint32_t rounds = 100000;
    TIMER[2] = UINT32_MAX;
    TIMER[0] = 1;
    const uint32_t start = TIMER[1];
    __asm__ volatile(".syntax unified\n1: subs %0, #1\nbne 1b" : "+l"(rounds) : : "cc", "memory");
    if (ticks_to_instructions(start - TIMER[1]) - 199990 > 30) _Exit(71);
    _start();
}

__attribute__((section(".vectors"), used)) static const struct {
    uint32_t stack;
    void (*handlers[3])(void);
} vectors = {0x20400000, {reset, fault, fault}};

/* An unaligned access faults during the call. The stack's depth is read from the paint that it wore off. */
#define MEASURE(call, instructions, stack)                              \
    do {                                                                \
        volatile uint32_t *top, *word;                                  \
        __asm__ volatile("mov %0, sp" : "=r"(top));                     \
        for (word = top; word != top - PAINTED_WORDS;) *--word = PAINT; \
        CONFIGURATION |= TRAP_UNALIGNED;                                \
        TIMER[1] = UINT32_MAX;                                          \
        call;                                                           \
        const uint32_t ticks = TIMER[1];                                \
        CONFIGURATION &= ~TRAP_UNALIGNED;                               \
        while (*word == PAINT) word++;                                  \
        stack = (unsigned long)(top - word) * sizeof *word;             \
        instructions = ticks_to_instructions(UINT32_MAX - ticks);       \
    } while (0)
