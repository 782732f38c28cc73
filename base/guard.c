#include "base/guard.h"

rx_status rx_guard(rx_arena *arena, rx_status (*work)(void *context, rx_error *), void *context,
                   rx_error *err)
{
    jmp_buf escape, *outer = arena->escape;
    if (setjmp(escape)) {
        arena->escape = outer;
        return RX_NO_MEMORY(err, "a record");
    }
    arena->escape = &escape;
    rx_status s = work(context, err);
    arena->escape = outer;
    return s;
}
