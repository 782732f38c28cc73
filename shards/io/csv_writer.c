#include "shards/io/csv_writer.h"

#include "shards/text/text.h"

#include <inttypes.h>
#include <strings.h>

bool rx_is_csv_path(const char *path)
{
    const char *suffix = path ? strrchr(path, '.') : NULL;
    return suffix && strcasecmp(suffix, ".csv") == 0;
}

rx_csv_writer rx_csv_begin(FILE *out, const char *header)
{
    fprintf(out, "\xEF\xBB\xBF%s\r\n", header);
    return (rx_csv_writer){out, 0};
}

static void begin_cell(rx_csv_writer *csv)
{
    if (csv->cells++) putc(',', csv->out);
}

bool rx_looks_like_formula(rx_word text)
{
    rx_word trimmed = rx_trim(text);
    return trimmed.size && strchr("=+-@", *trimmed.text);
}

/* All text is quoted, since some spreadsheets also split at semicolons and tabs. */
void rx_csv_text(rx_csv_writer *csv, rx_word text)
{
    begin_cell(csv);
    if (!text.size) return;
    fputs(rx_looks_like_formula(text) ? "\"'" : "\"", csv->out);
    for (size_t i = 0; i < text.size; i++) {
        if (text.text[i] == '"') putc_unlocked('"', csv->out);
        putc_unlocked(text.text[i], csv->out);
    }
    putc('"', csv->out);
}

void rx_csv_count(rx_csv_writer *csv, uint64_t count)
{
    begin_cell(csv);
    fprintf(csv->out, "%" PRIu64, count);
}

void rx_csv_score(rx_csv_writer *csv, double score)
{
    begin_cell(csv);
    if (!(score >= 0)) return;
    unsigned rounded = (unsigned)(score * 10000 + 0.5);
    fprintf(csv->out, "%u.%04u", rounded / 10000, rounded % 10000);
}

void rx_csv_end_row(rx_csv_writer *csv)
{
    fputs("\r\n", csv->out);
    csv->cells = 0;
}
