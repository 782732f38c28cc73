/* shards/corpus/formats/format.h: what an input format is: a syntax, with one file here.
 *
 * A format cuts records out of the stream, and copies each into a raw record
 * (shards/corpus/raw_record.h). JSON and tables leave that to the shapes (shards/corpus/shapes.h),
 * so a dialect that only names its parts differently is a key in shards/corpus/keys.c. The formats
 * are listed in shards/corpus/layout.c. */
#pragma once

#include "shards/corpus/formats/brat_files.h"
#include "shards/corpus/layout.h"

/* What a line at the start of a file can be to a format. */
typedef enum { RX_FOREIGN_LINE, RX_RECORD_LINE, RX_HEADER_LINE } rx_line_role;

/* The start of a file, from a line that is not blank on. */
typedef struct {
    rx_word text;    /* valid UTF-8 */
    bool is_first;   /* no line stands before it */
    bool may_go_on;  /* it is only what a writer has sent so far */
    rx_arena *arena; /* guarded, and lasts as long as the layout */
} rx_opening;

typedef struct rx_format {
    const char *description;
    bool has_documents;
    /* Is shown a file's first lines until it knows one, and may then set the layout's header and
     * description. The layout has its format already if the user chose this one. */
    rx_line_role (*starts)(const rx_opening *opening, rx_layout *layout);
    /* Skips to the next record and returns its size, or 0 at the end. NULL for JSON. */
    size_t (*cut)(rx_input *in, const void *header);
    /* The record is valid UTF-8 in the raw record's arena, and may be overwritten. */
    void (*read)(rx_raw_record *raw, rx_word record, const rx_layout *layout);
} rx_format;

extern const rx_format rx_format_json, rx_format_table, rx_format_semeval, rx_format_thunlp,
    rx_format_brat, rx_format_webanno, rx_format_pubtator, rx_format_bio;

/* Raw text, which only a tagger can use; and an answer key, which only `score` takes. */
extern const rx_format rx_format_lines, rx_format_labels;

/* A copy to work on. Bytes that are not text reject the raw record, and are blanked out so that the
 * record's gold can still be read. */
rx_word rx_checked_copy(rx_raw_record *raw, rx_word bytes);

/* Cuts a record that is one line. */
size_t rx_cut_line(rx_input *in, const void *header);

/* Cuts a document that runs up to the next line that `opens` one. A row of it has at least three
 * tabs, so a last line that has some, but fewer, was cut short. */
size_t rx_cut_up_to(rx_input *in, bool (*opens)(rx_word line));

/* Whether a JSON input is one object of lists of records, as FewRel is. */
bool rx_json_is_grouped(rx_input *in, const rx_layout *layout, rx_arena *arena);

/* The JSON dialects that have a structure of their own. Each says whether the record is its own. */
bool rx_read_docred(rx_raw_record *raw, const rx_value *record);
bool rx_read_label_studio(rx_raw_record *raw, const rx_value *record, const rx_layout *layout);

/* brat has no stream to cut, and so has only this. */
void rx_read_brat(rx_raw_record *raw, const rx_brat_document *document);

/* Words for a record of this shape and these parts, for the layout's description. */
const char *rx_describe_record(const char *syntax, rx_shape shape, const rx_parts *parts,
                               rx_arena *arena);

/* If these lines look like a table, its columns, the parts that it lacks, and how to name them. */
const char *rx_table_lack(rx_word lines, const rx_fields *fields, rx_arena *arena);
