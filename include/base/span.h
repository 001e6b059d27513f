#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/** Borrowed bytes that nobody vouches for. Every read is checked, and may be unaligned. */
struct span {
    const uint8_t *bytes;
    size_t size;
};

/** Empty unless all of it lies inside `whole`. */
static inline struct span span_part(struct span whole, uint64_t offset, uint64_t size)
{
    if (!whole.size || offset > whole.size || size > whole.size - offset)
        return (struct span){0};
    return (struct span){whole.bytes + offset, size};
}

static inline struct span span_from(struct span whole, uint64_t offset)
{
    return span_part(whole, offset, whole.size - offset);
}

/** Returns false, and copies nothing, if the bytes are not all there. */
static inline bool span_read(struct span span, uint64_t offset, void *out, size_t size)
{
    struct span part = span_part(span, offset, size);
    if (part.size)
        memcpy(out, part.bytes, size);
    return part.size;
}

/** 0 if it is out of range, like `span_u64`. */
static inline uint32_t span_u32(struct span span, uint64_t offset)
{
    uint32_t value = 0;
    span_read(span, offset, &value, sizeof value);
    return value;
}

static inline uint64_t span_u64(struct span span, uint64_t offset)
{
    uint64_t value = 0;
    span_read(span, offset, &value, sizeof value);
    return value;
}

/** Empty if it does not end inside `span`. */
static inline const char *span_string(struct span span, uint64_t offset)
{
    struct span rest = span_from(span, offset);
    return rest.size && memchr(rest.bytes, '\0', rest.size) ? (const char *)rest.bytes : "";
}
