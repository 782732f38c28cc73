#include "base/arena.h"

#include "base/array.h"

#include <sanitizer/asan_interface.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ALIGN = 64, FIRST_BLOCK = 16 << 10, LARGEST_STEP = 16 << 20 };

struct rx_arena_block {
    rx_arena_block *next;
    char *bytes;
    size_t size;
};

static void *heap_alloc(size_t bytes)
{
    return aligned_alloc(ALIGN, bytes);
}

static const rx_allocator *source_of(const rx_arena *arena)
{
    static const rx_allocator heap = {heap_alloc, free};
    return arena->source ? arena->source : &heap;
}

static void release(const rx_arena *arena, rx_arena_block *block)
{
    ASAN_UNPOISON_MEMORY_REGION(block->bytes, block->size);
    source_of(arena)->release(block->bytes);
    free(block);
}

/* Moves to a block of at least `bytes`: the next one if it will do, or else a new one. */
static rx_arena_block *advance(rx_arena *arena, size_t bytes)
{
    rx_arena_block **link = arena->current ? &arena->current->next : &arena->first;
    if (*link && (*link)->size >= bytes) return arena->current = *link;
    size_t step = arena->current ? rx_min(2 * arena->current->size, LARGEST_STEP) : arena->wanted;
    rx_arena_block *block = malloc(sizeof *block);
    if (!block) return NULL;
    block->size = rx_round_up(rx_max(rx_max(bytes, step), FIRST_BLOCK), ALIGN);
    block->bytes = source_of(arena)->alloc(block->size);
    if (!block->bytes) {
        free(block);
        return NULL;
    }
    ASAN_POISON_MEMORY_REGION(block->bytes, block->size);
    block->next = *link;
    return arena->current = *link = block;
}

void *rx_arena_take(rx_arena *arena, size_t count, size_t item, size_t align)
{
    size_t bytes, start = (arena->used + align - 1) & ~(align - 1);
    rx_arena_block *block = arena->current;
    if (__builtin_mul_overflow(count, item, &bytes) || bytes > SIZE_MAX / 4) {
        block = NULL;
    } else if (!block || start + bytes > block->size) {
        block = advance(arena, bytes);
        start = 0;
    }
    if (!block) {
        if (arena->escape) longjmp(*arena->escape, 1);
        return NULL;
    }
    arena->used = start + bytes;
    ASAN_UNPOISON_MEMORY_REGION(block->bytes + start, bytes);
    return block->bytes + start;
}

char *rx_arena_text(rx_arena *arena, const char *text, size_t size)
{
    char *copy = RX_TAKE(arena, char, size + 1);
    if (!copy) return NULL;
    if (size) memcpy(copy, text, size);
    copy[size] = '\0';
    return copy;
}

char *rx_arena_printf(rx_arena *arena, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, args) + 1;
    va_end(args);
    char *text = RX_TAKE(arena, char, size);
    if (!text) return NULL;
    va_start(args, format);
    vsnprintf(text, size, format, args);
    va_end(args);
    return text;
}

void rx_arena_rewind(rx_arena *arena, const rx_arena *mark)
{
    arena->current = mark->current;
    arena->used = mark->used;
}

void rx_arena_reset(rx_arena *arena)
{
    if (arena->first && arena->first->next) {
        size_t total = 0;
        for (rx_arena_block *block = arena->first; block; block = block->next) total += block->size;
        rx_arena_free(arena);
        arena->wanted = total + total / 4; /* pages that are never touched cost nothing */
    } else if (arena->first) {
        ASAN_POISON_MEMORY_REGION(arena->first->bytes, arena->first->size);
    }
    arena->current = NULL;
    arena->used = 0;
}

void rx_arena_free(rx_arena *arena)
{
    while (arena->first) {
        rx_arena_block *block = arena->first;
        arena->first = block->next;
        release(arena, block);
    }
    *arena = (rx_arena){.source = arena->source, .escape = arena->escape};
}
