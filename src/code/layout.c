#include "code/layout.h"

#include <string.h>
#include <unistd.h>

enum {
    SEGMENT_LIMIT = 64 // Mappings between an image's header and its code.
};

static void release_region(void *region)
{
    image_unref(((struct region *)region)->code.image);
}

GArray *layout_create(void)
{
    GArray *layout = g_array_new(false, false, sizeof(struct region));
    g_array_set_clear_func(layout, release_region);
    return layout;
}

struct region *layout_find_from(const GArray *layout, uint64_t address)
{
    struct region *region = (void *)layout->data;
    size_t low = 0, high = layout->len;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (region[middle].code.end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low < layout->len ? &region[low] : NULL;
}

/** Places `region`, which has its image, from the segment that `mapping` is part of. */
static bool place(struct region *region, const struct mapping *mapping)
{
    size_t count;
    const Elf64_Phdr *segment = image_segments(region->code.image, &count);
    uint64_t page_mask = -(uint64_t)getpagesize();
    for (const Elf64_Phdr *code = segment; code < segment + count; code++) {
        if (code->p_type != PT_LOAD || !(code->p_flags & PF_X) ||
            mapping->file_offset < (code->p_offset & page_mask) ||
            mapping->file_offset >= code->p_offset + code->p_filesz)
            continue;
        const Elf64_Phdr *first = image_segment(region->code.image, PT_LOAD);
        region->code.bias = mapping->start - mapping->file_offset + code->p_offset - code->p_vaddr;
        region->header = region->code.bias + first->p_vaddr - first->p_offset;
        return true;
    }
    return false;
}

/** lld maps a small file's first page for each segment; the lowest has the header in its place. */
static const struct mapping *first_mapping(const struct maps *maps, const struct mapping *code)
{
    const struct mapping *first = NULL;
    size_t before = MIN((size_t)(code - maps->mapping), SEGMENT_LIMIT);
    for (size_t back = 0; back <= before; back++) {
        const struct mapping *each = code - back;
        if (each->inode == code->inode && each->device == code->device && each->file_offset == 0)
            first = each;
        else if (first)
            break;
        if (!code->inode)
            break;
    }
    return first;
}

static struct image *find_image(struct image_store *store, struct process *process,
                                const struct maps *maps, const struct mapping *mapping,
                                const GArray *known)
{
    const struct region *old = layout_find(known, mapping->start, mapping->end);
    if (old && old->code.image && old->inode == mapping->inode && old->device == mapping->device &&
        !image_was_overwritten(old->code.image) &&
        image_is_loaded_at(old->code.image, process, old->header))
        return image_ref(old->code.image);
    bool may_be_elf = mapping->path[0] == '/' || strcmp(mapping->path, "[vdso]") == 0;
    const struct mapping *first = may_be_elf ? first_mapping(maps, mapping) : NULL;
    return first ? image_store_get(store, process, first) : NULL;
}

GArray *layout_read(struct image_store *store, struct process *process, const struct maps *maps,
                    const GArray *known)
{
    GArray *layout = layout_create();
    for (const struct mapping *each = maps->mapping; each < maps->mapping + maps->count; each++) {
        if (!each->executable || strcmp(each->path, "[vsyscall]") == 0 ||
            strcmp(each->path, "[stack]") == 0)
            continue;
        struct region region = {.code = {CODE_JIT, each->start, each->end,
                                         find_image(store, process, maps, each, known)},
                                .device = each->device,
                                .inode = each->inode};
        if (region.code.image && place(&region, each))
            region.code.kind = CODE_IMAGE;
        else
            g_clear_pointer(&region.code.image, image_unref);
        g_array_append_val(layout, region);
    }
    return layout;
}
