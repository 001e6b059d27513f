#include "symbols/inflate.h"

#include <libdeflate.h>
#include <lzma.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

enum {
    COMPRESSED_ZSTD = 2, // ELFCOMPRESS_ZSTD, which <elf.h> has only since glibc 2.37.
    ZDEBUG_HEADER_SIZE = 12,
    HUGE_PAGE = 2 << 20,
    MAX_XZ_SIZE = 256 << 20,
    MAX_RATIO = 2048, // Twice what deflate can reach.
};

struct packing {
    unsigned type; // 0 if it is not compressed.
    uint64_t size;
    struct span data;
};

static struct packing packing_of(const struct elf_section *section)
{
    struct span content = section->content;
    Elf64_Chdr header;
    if (section->header.sh_flags & SHF_COMPRESSED && span_read(content, 0, &header, sizeof header))
        return (struct packing){header.ch_type ? header.ch_type : UINT_MAX, header.ch_size,
                                span_from(content, sizeof header)};
    if (g_str_has_prefix(section->name, ".zdebug"))
        return (struct packing){ELFCOMPRESS_ZLIB, __builtin_bswap64(span_u64(content, 4)),
                                span_from(content, ZDEBUG_HEADER_SIZE)};
    return (struct packing){0};
}

uint64_t inflate_size(const struct elf_section *section)
{
    struct packing packing = packing_of(section);
    return packing.size / MAX_RATIO < packing.data.size ? packing.size : 0;
}

/** libdeflate takes less than half of zlib's time, which is most of what naming libc costs. */
static bool unpack(struct packing packing, void *out)
{
    if (packing.type == COMPRESSED_ZSTD)
        return ZSTD_decompress(out, packing.size, packing.data.bytes, packing.data.size) ==
               packing.size;
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    bool is_whole = inflater && packing.type == ELFCOMPRESS_ZLIB &&
                    libdeflate_zlib_decompress(inflater, packing.data.bytes, packing.data.size, out,
                                               packing.size, NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(inflater);
    return is_whole;
}

/** Faulting the pages in one by one takes as long as inflating into them. */
static void *allocate(size_t size)
{
    void *memory;
    if (!size ||
        posix_memalign(&memory, size < HUGE_PAGE ? (size_t)getpagesize() : HUGE_PAGE, size))
        return NULL;
    if (size >= HUGE_PAGE)
        madvise(memory, size, MADV_HUGEPAGE);
    madvise(memory, size, MADV_POPULATE_WRITE);
    return memory;
}

GBytes *inflate_section(const struct elf_section *section)
{
    struct packing packing = packing_of(section);
    if (!packing.type)
        return g_bytes_new_static(section->content.bytes, section->content.size);
    g_autofree void *out = allocate(inflate_size(section));
    return out && unpack(packing, out) ? g_bytes_new_take(g_steal_pointer(&out), packing.size)
                                       : NULL;
}

GBytes *inflate_xz(struct span packed)
{
    lzma_stream stream = {.next_in = packed.bytes, .avail_in = packed.size};
    g_autoptr(GByteArray) out = g_byte_array_new();
    lzma_ret status = lzma_stream_decoder(&stream, MAX_XZ_SIZE, 0);
    while (status == LZMA_OK && out->len < MAX_XZ_SIZE) {
        g_byte_array_set_size(out, MAX(out->len * 2, 1 << 16));
        stream.next_out = out->data + stream.total_out;
        stream.avail_out = out->len - stream.total_out;
        status = lzma_code(&stream, LZMA_FINISH);
        if (status == LZMA_OK && stream.avail_out)
            break;
    }
    g_byte_array_set_size(out, (unsigned)stream.total_out);
    lzma_end(&stream);
    return status == LZMA_STREAM_END ? g_byte_array_free_to_bytes(g_steal_pointer(&out)) : NULL;
}
