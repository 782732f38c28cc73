/* shards/import/import.h: turn a user's files into a DATA folder.
 *
 * Memory holds the string tables, the manifest, one bag and a few bytes for each sentence that bags
 * or splits share, and otherwise does not grow with the corpus. The result depends on the files and
 * the options, and never on `threads`. */
#pragma once

#include "shards/corpus/reader.h"

#define RX_IMPORT_OPTIONS(X) \
    X(list, train, "", "FILE...", "Training files; - is standard input") \
    X(list, dev, "", "FILE...", "Files on which the best weights are chosen") \
    X(list, test, "", "FILE...", "Files for the final score") \
    X(text, vectors, "", "FILE", "Word vectors: GloVe, word2vec or fastText") \
    X(list, train_context, "", "FILE...", \
      "Contextual vectors, as from 'relix embed', for each --train") \
    X(list, dev_context, "", "FILE...", "The same for each --dev") \
    X(list, test_context, "", "FILE...", "The same for each --test") \
    X(text, entities, "", "FILE", "Wikipedia entity vectors, as wikipedia2vec's text") \
    X(list, type_pages, "", "TYPE=TITLE...", "The page that stands for a type's unknown entities") \
    X(text, out, "", "DATA", "The folder to write") \
    X(real, dev_fraction, "0.1", "0..0.9", "Without --dev, the share of train to hold out") \
    X(real, test_fraction, "0", "0..0.9", "In place of --test, the share of train to hold out") \
    X(list, symmetric, "", "LABEL...", "Relations that have no direction") \
    X(text, negative, "", "LABEL", "The label for no relation, if its name is not a usual one") \
    X(flag, all_positive, "false", "", "No label is negative, whatever its name") \
    X(real, max_rejected, "0.05", "0..1", "The share of a file's records that may be unusable") \
    X(flag, drop_overlap, "false", "", \
      "Take test's entity pairs, and the sentences of dev and test, out of train") \
    X(flag, force, "false", "", \
      "Write into a folder that is not empty, replacing an earlier import") \
    X(count, threads, "0", "0..1024", "Threads; 0 is one for each core, up to 8")

typedef struct {
    RX_IMPORT_OPTIONS(RX_OPTION_FIELD)
    rx_reader_options reader;
} rx_import_options;

extern const rx_option rx_import_option_table[];

/* Reports what it finds through rx_note. An earlier import in `out` outlives a failure. */
rx_status rx_import(const rx_import_options *options, rx_error *err);
