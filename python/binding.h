/* python/binding.h: what the Python package calls besides model/api/relix.h.
 *
 * These are no public interface: the package and its library are always built together. */
#pragma once

#include "model/api/public.h"
#include "shards/corpus/reader.h"

/* Writes rx_report's document. `paths` has the runs, and then the folders of --data. */
RELIX_API relix_status relix_report(relix_answers *out, const char **paths, size_t n_runs,
                                    size_t n_data, const char *split, const char *tagger,
                                    size_t threads, relix_error *error);

/* As rx_reader_open, taking records without mentions too, and rx_reader_close. `format` may be
 * NULL. */
RELIX_API relix_status relix_records_open(rx_reader **out, const char *path, const char *format,
                                          relix_error *error);
RELIX_API void relix_records_close(rx_reader *reader);

/* Each writes the next few records as JSON Lines, and none at the end of the input.
 *
 * The first's read back as the same examples: OpenNRE's for given pairs, else SpERT's. A sentence
 * that cannot be used gives a line with just "error", and then its gold as lines without tokens.
 * The second writes one line for each sentence, with "tokens" or else "error". */
RELIX_API relix_status relix_records_next(rx_reader *reader, relix_answers *out,
                                          relix_error *error);
RELIX_API relix_status relix_records_next_tokens(rx_reader *reader, relix_answers *out,
                                                 relix_error *error);
