#include "formats/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

enum {
    GZIP_WINDOW = 16 + MAX_WBITS,
    CHUNK = 1 << 16,
    // Large profiles shrink 5 to 100 times. A file that is all repetition need not be inflated
    // to the limit to be found out.
    RATIO_APPLIES_FROM = 128 << 20,
    MAX_RATIO = 500,
};

bool gzip_is_compressed(GBytes *content)
{
    size_t size;
    const uint8_t *bytes = g_bytes_get_data(content, &size);
    return size >= 2 && bytes[0] == 0x1f && bytes[1] == 0x8b;
}

static bool is_too_large(size_t inflated, size_t consumed)
{
    return inflated > GZIP_LIMIT ||
           (inflated > RATIO_APPLIES_FROM && inflated / MAX_RATIO > consumed);
}

GBytes *gzip_inflate(GBytes *content, const char *name, struct error *err)
{
    size_t size = g_bytes_get_size(content);
    SCOPED(inflateEnd)
    z_stream zlib = {.next_in = g_bytes_get_data(content, NULL), .avail_in = (uInt)size};
    g_autoptr(GByteArray) inflated = g_byte_array_new();
    int status = inflateInit2(&zlib, GZIP_WINDOW);
    while (status == Z_OK) {
        if (is_too_large(inflated->len, size - zlib.avail_in)) {
            fail(err, 0,
                 "the limit is " GZIP_LIMIT_TEXT
                 ", or 128 MiB for a file that inflates more than 500 times",
                 "%s inflates past the limit for a profile", name);
            return NULL;
        }
        zlib.next_out = g_byte_array_set_size(inflated, inflated->len + CHUNK)->data;
        zlib.next_out += inflated->len - CHUNK;
        zlib.avail_out = CHUNK;
        status = inflate(&zlib, Z_NO_FLUSH);
        g_byte_array_set_size(inflated, inflated->len - zlib.avail_out);
        if (status == Z_STREAM_END && zlib.avail_in > 0) // `cat a.gz b.gz` is a gzip file too.
            status = inflateReset(&zlib);
    }
    if (status == Z_STREAM_END)
        return g_byte_array_free_to_bytes(g_steal_pointer(&inflated));
    fail(err, 0, "copy or record it again", "%s is a damaged gzip file: %s", name,
         zlib.msg ? zlib.msg : "it is cut short");
    return NULL;
}

struct gzip_writer {
    FILE *stream;
    z_stream zlib;
    GByteArray *pending; // zlib is slow when it is fed a few bytes at a time.
};

struct gzip_writer *gzip_begin(FILE *stream)
{
    enum {
        LEVEL = 2, // Higher levels cost much time on stacks, and save little.
        MEMORY_LEVEL = 8
    };
    struct gzip_writer *writer = g_new0(struct gzip_writer, 1);
    writer->stream = stream;
    writer->pending = g_byte_array_new();
    if (deflateInit2(&writer->zlib, LEVEL, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        g_error("out of memory");
    return writer;
}

static void deflate_pending(struct gzip_writer *writer, int flush)
{
    g_autofree uint8_t *chunk = g_malloc(CHUNK);
    writer->zlib.next_in = writer->pending->data;
    writer->zlib.avail_in = writer->pending->len;
    do {
        writer->zlib.next_out = chunk;
        writer->zlib.avail_out = CHUNK;
        deflate(&writer->zlib, flush);
        fwrite(chunk, 1, CHUNK - writer->zlib.avail_out, writer->stream);
    } while (writer->zlib.avail_out == 0);
    g_byte_array_set_size(writer->pending, 0);
}

void gzip_write(struct gzip_writer *writer, const void *bytes, size_t size)
{
    if (g_byte_array_append(writer->pending, bytes, (guint)size)->len >= CHUNK)
        deflate_pending(writer, Z_NO_FLUSH);
}

void gzip_finish(struct gzip_writer *writer)
{
    deflate_pending(writer, Z_FINISH);
    deflateEnd(&writer->zlib);
    g_byte_array_unref(writer->pending);
    g_free(writer);
}
