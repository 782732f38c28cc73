/* python/binding.h: what the Python package calls besides model/relix.h.
 *
 * These are no public interface: the package and its library are always built together. */
#pragma once

#include "model/public.h"
#include "shards/reader.h"

/* Writes rx_report's document. `paths` has the runs, and then the folders of --data. */
RELIX_API relix_status relix_report(relix_answers *out, const char **paths, size_t n_runs,
                                    size_t n_data, const char *split, size_t threads,
                                    relix_error *error);

/* As rx_reader_open and rx_reader_close. `format` may be NULL. */
RELIX_API relix_status relix_records_open(rx_reader **out, const char *path, const char *format,
                                          relix_error *error);
RELIX_API void relix_records_close(rx_reader *reader);

/* The next record as JSON Lines that read back as the same examples: SpERT's where it lists its
 * mentions, else OpenNRE's. A sentence that cannot be used gives a line with just "error", and then
 * its gold as lines without tokens. out->text is NULL at the end of the input. */
RELIX_API relix_status relix_records_next(rx_reader *reader, relix_answers *out,
                                          relix_error *error);
