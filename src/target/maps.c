#include "target/maps.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>

/** Reads a number that `separator` follows, and steps past both. */
static bool take_number(char **cursor, int base, char separator, uint64_t *number)
{
    char *end;
    *number = strtoull(*cursor, &end, base);
    if (end == *cursor || *end != separator)
        return false;
    *cursor = end + 1;
    return true;
}

static bool parse_line(char *line, struct mapping *mapping)
{
    static const char deleted[] = " (deleted)";
    if (!take_number(&line, 16, '-', &mapping->start) ||
        !take_number(&line, 16, ' ', &mapping->end) || strnlen(line, 5) < 5)
        return false;
    mapping->readable = line[0] == 'r';
    mapping->writable = line[1] == 'w';
    mapping->executable = line[2] == 'x';
    mapping->shared = line[3] == 's';
    line += 5;

    uint64_t major, minor;
    if (!take_number(&line, 16, ' ', &mapping->file_offset) ||
        !take_number(&line, 16, ':', &major) || !take_number(&line, 16, ' ', &minor))
        return false;
    mapping->device = makedev((unsigned)major, (unsigned)minor);
    mapping->inode = strtoull(line, &line, 10);
    line += strspn(line, " ");
    mapping->deleted = g_str_has_suffix(line, deleted);
    if (mapping->deleted)
        line[strlen(line) - strlen(deleted)] = '\0';
    mapping->path = line;
    return mapping->start < mapping->end;
}

struct maps *maps_parse(char *text)
{
    GArray *parsed = g_array_new(false, false, sizeof(struct mapping));
    char *rest = text;
    for (char *line; (line = strsep(&rest, "\n"));) {
        struct mapping mapping;
        if (!parse_line(line, &mapping))
            continue;
        // The file is read in pieces, so a mapping that changed meanwhile shows twice.
        while (parsed->len &&
               g_array_index(parsed, struct mapping, parsed->len - 1).end > mapping.start)
            g_array_set_size(parsed, parsed->len - 1);
        g_array_append_val(parsed, mapping);
    }
    struct maps *maps = g_new(struct maps, 1);
    maps->text = text;
    maps->count = parsed->len;
    maps->mapping = (struct mapping *)(void *)g_array_free(parsed, false);
    return maps;
}

struct maps *maps_read(struct process *process)
{
    g_autofree char *text = process_read_file(process, "maps", NULL);
    return text && *text ? maps_parse(g_steal_pointer(&text)) : NULL;
}

const struct mapping *maps_find_from(const struct maps *maps, uint64_t address)
{
    size_t low = 0, high = maps->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (maps->mapping[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low < maps->count ? &maps->mapping[low] : NULL;
}

const struct mapping *maps_find(const struct maps *maps, uint64_t address)
{
    const struct mapping *mapping = maps_find_from(maps, address);
    return mapping && mapping->start <= address ? mapping : NULL;
}

const struct mapping *maps_find_stack(const struct maps *maps, uint64_t sp)
{
    // Larger inaccessible ranges are a heap's reserve.
    enum {
        LARGEST_GUARD = 1 << 20
    };
    const struct mapping *mapping = maps_find_from(maps, sp);
    if (mapping && strcmp(mapping->path, "[stack]") == 0)
        return mapping; // It may have grown down since the maps were read.
    if (!mapping || mapping->start > sp || mapping == maps->mapping || !mapping->writable ||
        mapping->inode)
        return NULL;
    const struct mapping *guard = mapping - 1;
    return guard->end == mapping->start && !guard->readable &&
                   guard->end - guard->start <= LARGEST_GUARD
               ? mapping
               : NULL;
}

void maps_destroy(struct maps *maps)
{
    if (!maps)
        return;
    g_free(maps->mapping);
    g_free(maps->text);
    g_free(maps);
}
