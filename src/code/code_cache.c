#include "code/code_cache.h"

#include <glib.h>
#include <string.h>

enum {
    CHUNK_SIZE = 1024,
    CHUNK_BITS = 9,
};

struct chunk {
    uint64_t address;
    unsigned generation;
    uint8_t bytes[CHUNK_SIZE];
};

struct code_cache {
    unsigned generation;
    struct chunk *chunk[1 << CHUNK_BITS];
};

struct code_cache *code_cache_create(void)
{
    return g_new0(struct code_cache, 1);
}

void code_cache_destroy(struct code_cache *cache)
{
    for (size_t index = 0; cache && index < G_N_ELEMENTS(cache->chunk); index++)
        g_free(cache->chunk[index]);
    g_free(cache);
}

void code_cache_expire(struct code_cache *cache)
{
    cache->generation++;
}

static const struct chunk *fetch(struct code_cache *cache, struct process *process,
                                 uint64_t address)
{
    struct chunk **slot = &cache->chunk[address * 0x9e3779b97f4a7c15 >> (64 - CHUNK_BITS)];
    bool has_copy = *slot && (*slot)->address == address;
    if (has_copy && (*slot)->generation == cache->generation)
        return *slot;
    struct chunk fresh = {.address = address};
    if (process_read(process, address, fresh.bytes, CHUNK_SIZE) == CHUNK_SIZE) {
        *slot = *slot ? *slot : g_new(struct chunk, 1);
        **slot = fresh;
    } else if (!has_copy) {
        return NULL;
    }
    (*slot)->generation = cache->generation;
    return *slot;
}

size_t code_cache_read(struct code_cache *cache, struct process *process, uint64_t address,
                       void *buffer, size_t size)
{
    size_t done = 0;
    while (done < size) {
        size_t within = (address + done) % CHUNK_SIZE, part = MIN(size - done, CHUNK_SIZE - within);
        const struct chunk *chunk = fetch(cache, process, address + done - within);
        if (!chunk)
            break;
        memcpy((uint8_t *)buffer + done, chunk->bytes + within, part);
        done += part;
    }
    return done;
}
