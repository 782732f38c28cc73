#include "comm/broadcast_file.h"

#include <sys/mman.h>

rx_status rx_broadcast_file(rx_bytes *out, rx_group *group, size_t owner, const char *path,
                            rx_error *err)
{
    bool mine = rx_group_rank(group) == owner;
    *out = (rx_bytes){"", 0};
    RX_TRY(rx_group_agree(group, mine ? rx_file_map(out, path, err) : RX_OK, err));
    size_t size = out->size;
    rx_group_broadcast_from(group, owner, &size, sizeof size);
    rx_status s = RX_OK;
    if (!mine && size) {
        void *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (copy == MAP_FAILED)
            s = RX_NO_MEMORY(err, path);
        else
            *out = (rx_bytes){copy, size};
    }
    s = rx_group_agree(group, s, err);
    if (s == RX_OK)
        rx_group_broadcast_from(group, owner, (void *)out->data, size);
    else
        rx_file_unmap(out);
    return s;
}

rx_status rx_broadcast_json(json_object **out, rx_group *group, size_t owner, const char *path,
                            rx_error *err)
{
    *out = NULL;
    rx_bytes bytes;
    RX_TRY(rx_broadcast_file(&bytes, group, owner, path, err));
    rx_status s = rx_group_agree(group, rx_json_parse(out, bytes.data, bytes.size, path, err), err);
    rx_file_unmap(&bytes);
    if (s == RX_OK) return s;
    json_object_put(*out);
    *out = NULL;
    return s;
}
