#include "code/loader.h"

#include "target/process.h"

#include <link.h>

enum {
    NODE_WORDS = 256, // glibc's private `link_map` has about 150.
    FIRST_LIBRARY =
        3, // After the program, the vDSO and the loader, which does not show its number.
    LOAD_LIMIT = 65536,
};

union node {
    struct link_map public;
    uint64_t word[NODE_WORDS];
};

static uint64_t read_word(struct process *process, uint64_t address)
{
    uint64_t word;
    return process_read(process, address, &word, sizeof word) == sizeof word ? word : 0;
}

static uint64_t first_node(const struct loader *loader, struct process *process)
{
    return read_word(process, loader->debug + offsetof(struct r_debug, r_map));
}

static uint64_t find_debug(struct process *process, uint64_t dynamic)
{
    Elf64_Dyn entry[128];
    size_t count = process_read(process, dynamic, entry, sizeof entry) / sizeof *entry;
    for (size_t index = 0; index < count && entry[index].d_tag != DT_NULL; index++) {
        if (entry[index].d_tag == DT_DEBUG)
            return entry[index].d_un.d_ptr;
    }
    return 0;
}

/** The layout varies, but `l_serial` has always followed `l_relro_addr` and `l_relro_size`. */
static size_t find_number_offset(struct process *process, uint64_t address, const Elf64_Phdr *relro)
{
    union node node;
    size_t count = process_read(process, address, &node, sizeof node) / sizeof *node.word;
    for (size_t index = 2; index < count; index++) {
        if (node.word[index - 2] == relro->p_vaddr && node.word[index - 1] == relro->p_memsz)
            return index * sizeof *node.word;
    }
    return 0;
}

bool loader_locate(struct loader *loader, struct process *process, const struct image *program,
                   uint64_t bias)
{
    const Elf64_Phdr *dynamic = image_segment(program, PT_DYNAMIC);
    const Elf64_Phdr *relro = image_segment(program, PT_GNU_RELRO);
    if (!loader->debug && dynamic)
        loader->debug = find_debug(process, bias + dynamic->p_vaddr);
    if (!loader->number_offset && loader->debug && relro)
        loader->number_offset = find_number_offset(process, first_node(loader, process), relro);
    return loader->number_offset != 0;
}

static bool read_node(const struct loader *loader, struct process *process, uint64_t address,
                      union node *node, struct load *load)
{
    size_t size = MAX(loader->number_offset + sizeof *node->word, sizeof node->public);
    if (!address || process_read(process, address, node, size) != size)
        return false;
    *load = (struct load){address, node->public.l_addr,
                          node->word[loader->number_offset / sizeof *node->word]};
    return true;
}

GArray *loader_list(struct loader *loader, struct process *process, uint64_t *unbroken)
{
    GArray *loads = g_array_new(false, false, sizeof(struct load));
    uint64_t previous = 0, address = first_node(loader, process);
    uint64_t next = MAX(loader->next_number, FIRST_LIBRARY), highest = loader->next_number;
    while (address && loads->len < LOAD_LIMIT) {
        union node node;
        struct load load;
        // The process has ended. What we had of the list would show the rest as unloaded.
        if (!read_node(loader, process, address, &node, &load))
            return g_array_set_size(loads, 0);
        if ((uint64_t)node.public.l_prev != previous)
            break;
        g_array_append_val(loads, load);
        next += load.number == next;
        highest = MAX(highest, load.number + 1);
        previous = address;
        address = (uint64_t)node.public.l_next;
    }
    loader->next_number = highest;
    *unbroken = next;
    return loads;
}

bool loader_still_has(const struct loader *loader, struct process *process, const struct load *load)
{
    union node node;
    struct load now;
    if (!read_node(loader, process, load->node, &node, &now) || now.bias != load->bias ||
        now.number != load->number)
        return false;
    // A freed node may keep its contents.
    uint64_t previous = (uint64_t)node.public.l_prev;
    return !previous ||
           read_word(process, previous + offsetof(struct link_map, l_next)) == load->node;
}
