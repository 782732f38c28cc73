#include "launch/fetch.h"

#include "base/system.h"
#include "launch/python.h"
#include "model/encoders/hub.h"

#include <unistd.h>

static rx_status supply(const char *name_or_folder, rx_error *err)
{
    rx_encoder_place place;
    RX_TRY(rx_encoder_locate(&place, name_or_folder, err));
    if (place.state == RX_ENCODER_NOT_DOWNLOADED) {
        rx_note("Downloading %s into %s.", place.name.text, place.cache.text);
        const char *words[] = {"fetch", "download", place.name.text, place.cache.text, NULL};
        RX_TRY(rx_call_python(words, STDERR_FILENO, err));
        RX_TRY(rx_encoder_locate(&place, name_or_folder, err));
    }
    if (place.state != RX_ENCODER_NOT_CONVERTED) return RX_OK;
    rx_note("Converting %s/pytorch_model.bin, once.", place.folder.text);
    const char *words[] = {"fetch", "convert", "--", place.folder.text, place.converted.text, NULL};
    return rx_call_python(words, STDERR_FILENO, err);
}

/* The ranks whose turn it is not wait asleep, since a download takes minutes. */
static rx_status supply_if(bool my_turn, const char *name_or_folder, rx_group *world, rx_error *err)
{
    rx_status s = my_turn ? supply(name_or_folder, err) : RX_OK;
    rx_group_rest(world);
    return rx_group_agree(world, s, err);
}

rx_status rx_encoder_fetch(rx_path *folder, const char *name_or_folder, rx_group *world,
                           rx_error *err)
{
    RX_TRY(supply_if(rx_group_rank(world) == 0, name_or_folder, world, err));
    RX_TRY(supply_if(rx_group_neighbour(world) == 0, name_or_folder, world, err));
    return rx_group_agree(world, rx_encoder_find(folder, name_or_folder, err), err);
}
