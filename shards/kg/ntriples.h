/* shards/kg/ntriples.h: facts and names from N-Triples, such as Wikidata's dumps.
 *
 * A triple of three IRIs is a fact, and an rdfs:label, skos:prefLabel or skos:altLabel is a name.
 * Of the triples that mention Wikidata, only the direct claims between items and the items' names
 * count, and their IRIs are cut to ids such as Q42 and P19. Other IRIs stay whole. */
#pragma once

#include "shards/kg/names.h"
#include "shards/kg/triples.h"

/* Whether the input's first lines are N-Triples, or its name says so. Skips nothing. */
bool rx_is_ntriples(rx_input *in);

typedef struct {
    rx_triples *facts; /* NULL passes them over */
    rx_split split;
    rx_name_sink names;   /* a zeroed sink passes them over */
    const char *language; /* names are in this one, in "mul", or in none */
} rx_ntriples_reading;

/* Fails at the first malformed line. The caller settles the facts. */
rx_status rx_ntriples_read(rx_input *in, const rx_ntriples_reading *how, rx_error *err);
