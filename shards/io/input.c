#include "shards/io/input.h"

#include "shards/io/byte_source.h"
#include "shards/text/text.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <poll.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SAMPLE = 256 << 10 };

void rx_input_fail(rx_input *in, const char *format, ...)
{
    if (in->status != RX_OK) return;
    char cause[sizeof in->error.cause];
    va_list args;
    va_start(args, format);
    vsnprintf(cause, sizeof cause, format, args);
    va_end(args);
    in->status = RX_FAIL(&in->error, RX_EINPUT, "%s:%zu: %s", in->name.text, in->line, cause);
    in->ended = true;
}

void rx_input_cut_short(rx_input *in)
{
    rx_input_fail(in, "the file ends in the middle of a record; it may have been cut short");
}

bool rx_input_allows(rx_input *in, size_t size)
{
    if (size > RX_MOST_RECORD_BYTES)
        rx_input_fail(in, "a record is longer than the limit of %d MiB",
                      RX_MOST_RECORD_BYTES >> 20);
    return size <= RX_MOST_RECORD_BYTES;
}

rx_status rx_input_status(const rx_input *in, rx_error *err)
{
    if (in->status != RX_OK) *err = in->error;
    return in->status;
}

static void fail_to_unpack(rx_input *in)
{
    const char *cause = archive_error_string(in->archive);
    rx_input_fail(in, "the file is damaged or cut short (%s)", cause ? cause : "cannot unpack it");
}

static la_ssize_t read_source(struct archive *archive, void *source, const void **block)
{
    const char *problem;
    ssize_t size = rx_byte_source_read(source, block, &problem);
    if (size < 0) archive_set_error(archive, EIO, "%s", problem);
    return size;
}

/* libarchive drops a member's name that the locale cannot hold. */
static int read_header(rx_input *in, struct archive_entry **entry)
{
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL), before = uselocale(utf8);
    int result = archive_read_next_header(in->archive, entry);
    bool found = result >= ARCHIVE_WARN && result != ARCHIVE_EOF;
    const char *name = found ? archive_entry_pathname(*entry) : NULL;
    in->member = !found || archive_format(in->archive) == ARCHIVE_FORMAT_RAW ? NULL
                 : name                                                      ? name
                                                                             : "";
    uselocale(before);
    if (utf8) freelocale(utf8);
    return result;
}

static bool is_from_macos(const char *name)
{
    const char *slash = strrchr(name, '/'), *base = slash ? slash + 1 : name;
    return strstr(name, "__MACOSX/") || strncmp(base, "._", 2) == 0 ||
           strcmp(base, ".DS_Store") == 0;
}

/* A tar ends before the checksum of its compression does. */
static void check_rest(rx_input *in)
{
    const void *block;
    ssize_t size;
    while ((size = read_source(in->archive, in->source, &block)) > 0) continue;
    if (size < 0) fail_to_unpack(in);
}

/* Moves to the archive's next file, past folders and the notes that macOS adds. */
static bool next_member(rx_input *in)
{
    for (;;) {
        struct archive_entry *entry;
        int result = read_header(in, &entry);
        if (result < ARCHIVE_WARN) fail_to_unpack(in);
        if (result == ARCHIVE_EOF &&
            (archive_format(in->archive) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_TAR)
            check_rest(in);
        if (result < ARCHIVE_WARN || result == ARCHIVE_EOF) return false;
        if (archive_entry_filetype(entry) != AE_IFDIR && !(in->member && is_from_macos(in->member)))
            return true;
    }
}

static size_t unify_newlines(rx_input *in, char *to, const char *from, size_t size)
{
    size_t kept = 0;
    for (size_t i = 0; i < size; i++) {
        char c = from[i];
        if (c != '\n' || !in->after_return) to[kept++] = (char)(c == '\r' ? '\n' : c);
        in->after_return = c == '\r';
    }
    return kept;
}

void rx_input_as_text(rx_input *in)
{
    in->mode = RX_AS_TEXT;
    if (in->size)
        in->size = unify_newlines(in, in->buffer.at + (in->at - in->buffer.at), in->at, in->size);
}

bool rx_input_more(rx_input *in)
{
    if (in->ended || !rx_input_allows(in, in->size)) return false;
    const void *block;
    size_t size;
    la_int64_t offset;
    int result = archive_read_data_block(in->archive, &block, &size, &offset);
    if (result != ARCHIVE_OK) {
        if (result != ARCHIVE_EOF)
            fail_to_unpack(in);
        else if (in->mode != RX_AS_MEMBERS && next_member(in))
            rx_input_fail(in, "the archive holds several files; unpack the one that is meant");
        in->ended = true;
        return false;
    }
    if (in->size && in->at != in->buffer.at) memmove(in->buffer.at, in->at, in->size);
    in->status = RX_RESERVE(in->buffer, in->size + size, &in->error);
    in->at = in->buffer.at;
    in->ended = in->status != RX_OK;
    if (in->ended || !size) return !in->ended;
    if (in->mode == RX_AS_TEXT && (in->after_return || memchr(block, '\r', size)))
        size = unify_newlines(in, in->buffer.at + in->size, block, size);
    else
        memcpy(in->buffer.at + in->size, block, size);
    in->size += size;
    return true;
}

static rx_status prepare(rx_input *in, const char *name, rx_input_mode mode, rx_error *err)
{
    *in = (rx_input){.at = "", .line = 1, .name = rx_path_of("%s", name), .fd = -1, .mode = mode};
    in->archive = archive_read_new();
    if (!in->archive) return RX_NO_MEMORY(err, name);
    archive_read_support_filter_bzip2(in->archive);
    archive_read_support_filter_xz(in->archive);
    archive_read_support_filter_zstd(in->archive);
    archive_read_support_format_zip_streamable(in->archive);
    archive_read_support_format_raw(in->archive);
    archive_read_support_format_empty(in->archive);
    return RX_OK;
}

void rx_input_next_member(rx_input *in)
{
    in->size = 0;
    in->member = NULL;
    in->ended = in->status != RX_OK || !next_member(in);
    if (rx_input_has(in, 0) && in->at[0] == '\xEF' && rx_input_has(in, 2) &&
        memcmp(in->at, "\xEF\xBB\xBF", 3) == 0)
        rx_input_skip(in, 3);
}

static rx_status start(rx_input *in, rx_bytes bytes, rx_error *err)
{
    RX_TRY(rx_byte_source_open(&in->source, in->fd, bytes, in->name.text, in->mode != RX_AS_MEMBERS,
                               err));
    if (rx_byte_source_may_be_tar(in->source)) archive_read_support_format_tar(in->archive);
    if (archive_read_open(in->archive, in->source, NULL, read_source, NULL) != ARCHIVE_OK)
        fail_to_unpack(in);
    rx_input_next_member(in);
    return rx_input_status(in, err);
}

rx_status rx_input_open(rx_input *in, const char *path, rx_input_mode mode, rx_error *err)
{
    bool standard = !path || strcmp(path, "-") == 0;
    RX_TRY(prepare(in, standard ? "standard input" : path, mode, err));
    in->fd = standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
    struct stat info;
    if (in->fd < 0 || fstat(in->fd, &info) != 0)
        return RX_FAIL(err, RX_EINPUT, "cannot read %s: %s", in->name.text, strerror(errno));
    if (S_ISDIR(info.st_mode))
        return RX_FAIL(err, RX_EINPUT, "cannot read %s: it is a folder", in->name.text);
    in->is_pipe = !S_ISREG(info.st_mode);
    return start(in, (rx_bytes){"", 0}, err);
}

rx_status rx_input_open_memory(rx_input *in, rx_bytes bytes, const char *name, rx_input_mode mode,
                               rx_error *err)
{
    RX_TRY(prepare(in, name, mode, err));
    return start(in, bytes.size ? bytes : (rx_bytes){"", 0}, err);
}

rx_input rx_input_view(rx_word text)
{
    return (rx_input){.at = text.text, .size = text.size, .line = 1, .fd = -1, .ended = true};
}

rx_input rx_input_sample(rx_input *in, size_t from, bool wait)
{
    size_t end = rx_input_past_blanks(in, from), most = end + SAMPLE;
    while (end < most && rx_input_has(in, end) && (wait || !in->is_pipe || in->at[end] != '\n'))
        end++;
    size_t size = rx_min(in->size, most);
    const char *newline = in->ended && size == in->size ? NULL : memrchr(in->at, '\n', size);
    if (newline && (size_t)(newline - in->at) >= from) size = (size_t)(newline - in->at) + 1;
    return rx_input_view(rx_slice(in->at, size));
}

size_t rx_input_line_end(rx_input *in, size_t from)
{
    for (; rx_input_has(in, from); from = in->size) {
        const char *newline = memchr(in->at + from, '\n', in->size - from);
        if (newline) return (size_t)(newline - in->at);
    }
    return in->size;
}

size_t rx_input_past_blanks(rx_input *in, size_t from)
{
    while (rx_input_has(in, from) && rx_is_blank(in->at[from])) from++;
    return rx_min(from, in->size);
}

void rx_input_skip_blank_lines(rx_input *in)
{
    size_t first = rx_input_past_blanks(in, 0);
    if (first < in->size)
        while (first && in->at[first - 1] != '\n') first--;
    rx_input_skip(in, first);
}

size_t rx_input_next_line(rx_input *in)
{
    rx_input_skip_blank_lines(in);
    return rx_input_line_end(in, 0);
}

rx_word rx_input_text_line(rx_input *in)
{
    size_t size = rx_input_next_line(in);
    const char *bad = rx_input_allows(in, size) ? rx_find_bad_byte(in->at, size) : NULL;
    if (bad) rx_input_fail(in, RX_NOT_UTF8, (uint8_t)*bad);
    return rx_slice(in->at, in->status == RX_OK ? size : 0);
}

void rx_input_skip(rx_input *in, size_t size)
{
    const char *end = in->at + size;
    for (const char *c = in->at; (c = memchr(c, '\n', (size_t)(end - c))); c++) in->line++;
    in->at = end;
    in->size -= size;
}

bool rx_input_may_wait(rx_input *in)
{
    for (size_t first = 0, seen = 0; in->is_pipe && !in->ended; rx_input_more(in)) {
        while (first < in->size && rx_is_blank(in->at[first])) first++;
        seen = rx_max(seen, first);
        if (memchr(in->at + seen, '\n', in->size - seen)) return false;
        seen = in->size;
        if (poll(&(struct pollfd){.fd = in->fd, .events = POLLIN}, 1, 0) <= 0) return true;
    }
    return false;
}

void rx_input_close(rx_input *in)
{
    if (!in->archive) return;
    archive_read_free(in->archive);
    rx_byte_source_close(in->source);
    if (in->fd >= 0) close(in->fd);
    free(in->buffer.at);
    in->archive = NULL;
}
