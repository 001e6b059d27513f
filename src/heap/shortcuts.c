#include "heap/shortcuts.h"

#include "code/elf_dynamic.h"

#include <string.h>

static void add_places(const struct code_region *program, GArray *places)
{
    struct span relocations = elf_dynamic_read(image_view(program->image)).plt_relocations;
    Elf64_Rela relocation;
    for (size_t at = 0; span_read(relocations, at, &relocation, sizeof relocation);
         at += sizeof relocation) {
        uint64_t place = program->bias + relocation.r_offset;
        if (ELF64_R_SYM(relocation.r_info) && place % sizeof place == 0)
            g_array_append_val(places, place);
    }
}

GArray *shortcuts_find_places(struct address_space *space)
{
    GArray *places = g_array_new(false, false, sizeof(uint64_t));
    g_autoptr(GArray) modules = allocator_list_modules(space);
    for (unsigned index = 0; index < modules->len && places->len == 0; index++) {
        const struct code_region *module = &g_array_index(modules, struct code_region, index);
        if (module->image == address_space_program(space))
            add_places(module, places);
    }
    return places;
}

static const struct agent_undo *hook_of(const GArray *hooks, uint64_t function)
{
    for (unsigned index = 0; index < hooks->len; index++) {
        if (g_array_index(hooks, struct agent_undo, index).function == function)
            return &g_array_index(hooks, struct agent_undo, index);
    }
    return NULL;
}

static bool is_registered(const struct agent_registry *registry, const struct agent_undo *undo)
{
    for (size_t index = 0; index < registry->count; index++) {
        if (memcmp(&registry->undo[index], undo, sizeof *undo) == 0)
            return true;
    }
    return false;
}

bool shortcuts_provide(struct residence *residence, const GArray *places, const GArray *hooks,
                       GArray *shortcuts, struct error *err)
{
    // The rest of the registry is kept for the hooks themselves.
    for (unsigned index = 0; index < places->len && residence->registry.count < AGENT_HOOKS / 2;
         index++) {
        uint64_t place = g_array_index(places, uint64_t, index), function;
        const struct agent_undo *hook = residence_read(residence, place, &function, sizeof function)
                                            ? hook_of(hooks, function)
                                            : NULL;
        if (!hook)
            continue;
        struct agent_undo undo = {place, hook->slot, sizeof function};
        memcpy(undo.original, &function, sizeof function);
        memcpy(undo.patch, &hook->slot, sizeof hook->slot);
        if (!is_registered(&residence->registry, &undo) &&
            !residence_register(residence, &undo, err))
            return false;
        g_array_append_val(shortcuts, undo);
    }
    return true;
}
