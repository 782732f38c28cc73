/* base/arena.h: memory that is taken piece by piece and given back all at once.
 *
 * A zeroed rx_arena is an empty one on the heap. A reset leaves it one block that would have held
 * everything, so a loop that resets it soon stops allocating. Use from one thread at a time. */
#pragma once

#include <setjmp.h>
#include <stddef.h>

/* A source of memory other than the heap, such as a device. Blocks are aligned to 64 bytes. */
typedef struct {
    void *(*alloc)(size_t bytes);
    void (*release)(void *block);
} rx_allocator;

typedef struct rx_arena_block rx_arena_block;

typedef struct {
    const rx_allocator *source; /* NULL for the heap */
    /* If set, running out of memory jumps here instead of returning NULL. That suits code which
     * owns nothing but arena memory, such as a model's forward pass. */
    jmp_buf *escape;
    rx_arena_block *first, *current;
    size_t used;   /* of current */
    size_t wanted; /* for the first block */
} rx_arena;

/* Uninitialised room for count items, aligned to `align`, a power of two up to 64. */
void *rx_arena_take(rx_arena *arena, size_t count, size_t item, size_t align)
    __attribute__((malloc));

#define RX_TAKE(arena, type, count) \
    ((type *)rx_arena_take(arena, count, sizeof(type), _Alignof(type)))

/* A copy of `size` bytes with a NUL after them. */
char *rx_arena_text(rx_arena *arena, const char *text, size_t size);

char *rx_arena_printf(rx_arena *arena, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Ends everything taken since `mark`, a copy of the arena made earlier. */
void rx_arena_rewind(rx_arena *arena, const rx_arena *mark);

/* Ends everything taken. */
void rx_arena_reset(rx_arena *arena);

/* Returns the blocks to their source, leaving an empty arena. */
void rx_arena_free(rx_arena *arena);
