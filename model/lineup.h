/* model/lineup.h: all that a user names for one prediction: the models, a tagger and a graph.
 *
 * The command and the library both load through this. A loaded lineup is read-only, and must not
 * move. */
#pragma once

#include "model/couples.h"
#include "model/members.h"

#define RX_LINEUP_OPTIONS(X) \
    X(text, tagger, "", "MODEL", "Find the mentions with this tagger, in place of any given")

/* Starts zeroed. */
typedef struct {
    RX_LINEUP_OPTIONS(RX_OPTION_FIELD)
    rx_assigner assigner;
    rx_place_options place;

    rx_members members, tagger_members;
    rx_panel panel, taggers;
} rx_lineup;

/* Joins the options that decide what is loaded, and where. The set must outlive the lineup. */
void rx_lineup_options(rx_lineup *lineup, rx_options *set);

/* Loads the models at `paths` as one panel, and what the options name. Free it after a failure too.
 */
rx_status rx_lineup_load(rx_lineup *lineup, const char *const *paths, size_t count, rx_error *err);

/* Whether the mentions are found, and not given. */
bool rx_lineup_tags(const rx_lineup *lineup);

/* The level that the models were trained at. */
rx_level rx_lineup_level(const rx_lineup *lineup);

void rx_lineup_free(rx_lineup *lineup);
