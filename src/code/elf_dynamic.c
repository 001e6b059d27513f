#include "code/elf_dynamic.h"

#include "arch/plt.h"

struct tags {
    uint64_t value[DT_NUM], gnu_hash;
};

static struct tags read_tags(const struct elf_view *view)
{
    struct tags tags = {0};
    struct span entries = {0};
    for (size_t index = 0; index < view->segment_count; index++) {
        const Elf64_Phdr *segment = &view->segment[index];
        if (segment->p_type == PT_DYNAMIC)
            entries = span_part(view->file, segment->p_offset, segment->p_filesz);
    }
    Elf64_Dyn entry;
    for (size_t at = 0; span_read(entries, at, &entry, sizeof entry) && entry.d_tag;
         at += sizeof entry) {
        if (entry.d_tag > 0 && entry.d_tag < DT_NUM)
            tags.value[entry.d_tag] = entry.d_un.d_val;
        if (entry.d_tag == DT_GNU_HASH)
            tags.gnu_hash = entry.d_un.d_val;
    }
    return tags;
}

static struct span table_at(const struct elf_view *view, uint64_t address)
{
    return address ? elf_view_at(view, address) : (struct span){0};
}

/** The last symbol ends the chain that starts last. */
static uint64_t count_by_gnu_hash(struct span hash)
{
    uint64_t bucket_count = span_u32(hash, 0), first = span_u32(hash, 4), last = 0;
    struct span buckets = span_from(hash, 16 + span_u32(hash, 8) * sizeof(uint64_t));
    struct span chains = span_from(buckets, bucket_count * 4);
    for (uint64_t index = 0; chains.size && index < bucket_count; index++)
        last = MAX(last, span_u32(buckets, index * 4));
    if (last < first)
        return first;
    while ((last - first) * 4 < chains.size && !(span_u32(chains, (last - first) * 4) & 1))
        last++;
    return last + 1;
}

struct elf_dynamic elf_dynamic_read(const struct elf_view *view)
{
    struct tags tags = read_tags(view);
    const uint64_t *value = tags.value;
    const struct elf_section *section = elf_view_section_of_type(view, SHT_DYNSYM);
    uint64_t count = section          ? section->content.size / sizeof(Elf64_Sym)
                     : value[DT_HASH] ? span_u32(table_at(view, value[DT_HASH]), 4)
                                      : count_by_gnu_hash(table_at(view, tags.gnu_hash));
    struct elf_dynamic dynamic = {
        span_part(table_at(view, value[DT_SYMTAB]), 0, count * sizeof(Elf64_Sym)),
        span_part(table_at(view, value[DT_STRTAB]), 0, value[DT_STRSZ]),
        span_part(table_at(view, value[DT_JMPREL]), 0, value[DT_PLTRELSZ]),
        span_part(table_at(view, value[DT_RELA]), 0, value[DT_RELASZ]),
    };
    // A static program has no tags, but still calls its IFUNCs through stubs.
    if (!value[DT_SYMTAB] && (section = elf_view_section_of_type(view, SHT_RELA)))
        dynamic.plt_relocations = section->content;
    return dynamic;
}

/** Adds what looks like a stub to `by_slot`, keyed by the GOT entry that it jumps through. */
static void find_stubs(unsigned machine, struct span code, uint64_t address, GHashTable *by_slot)
{
    for (uint64_t at = -address % PLT_ALIGNMENT; at < code.size;) {
        struct plt_stub stub = plt_decode(machine, span_from(code, at), address + at);
        struct elf_stub found = {.start = address + at, .size = stub.size};
        if (stub.size)
            g_hash_table_insert(by_slot, (void *)stub.slot, g_memdup2(&found, sizeof found));
        at += stub.size ? stub.size : PLT_ALIGNMENT;
    }
}

/** Moves the stubs whose GOT entries `relocations` fill from `by_slot` to `named`. */
static void name_stubs(const struct elf_dynamic *dynamic, struct span relocations,
                       GHashTable *by_slot, GArray *named)
{
    Elf64_Rela relocation;
    for (size_t at = 0;
         g_hash_table_size(by_slot) && span_read(relocations, at, &relocation, sizeof relocation);
         at += sizeof relocation) {
        struct elf_stub *stub = g_hash_table_lookup(by_slot, (void *)relocation.r_offset);
        if (!stub)
            continue;
        uint32_t name =
            span_u32(dynamic->symbols, ELF64_R_SYM(relocation.r_info) * sizeof(Elf64_Sym));
        stub->name = span_string(dynamic->strings, name);
        stub->resolver = (uint64_t)relocation.r_addend;
        g_array_append_vals(named, stub, 1);
        g_hash_table_remove(by_slot, (void *)relocation.r_offset);
    }
}

GArray *elf_dynamic_stubs(const struct elf_view *view, const struct elf_dynamic *dynamic)
{
    unsigned machine = view->header.e_machine;
    g_autoptr(GHashTable) by_slot = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (size_t index = 0; index < view->section_count; index++) {
        const struct elf_section *section = &view->section[index];
        if (g_str_has_prefix(section->name, ".plt") || strcmp(section->name, ".iplt") == 0)
            find_stubs(machine, section->content, section->header.sh_addr, by_slot);
    }
    for (size_t index = 0; !view->section_count && index < view->segment_count; index++) {
        const Elf64_Phdr *segment = &view->segment[index];
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
            find_stubs(machine, elf_view_at(view, segment->p_vaddr), segment->p_vaddr, by_slot);
    }
    GArray *named = g_array_new(false, false, sizeof(struct elf_stub));
    name_stubs(dynamic, dynamic->plt_relocations, by_slot, named);
    // Ordinary code jumps through the other GOT entries too, so only a section can vouch for those.
    if (view->section_count)
        name_stubs(dynamic, dynamic->relocations, by_slot, named);
    return named;
}
