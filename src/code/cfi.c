#include "code/cfi.h"

#include "code/cfi_index.h"
#include "code/image.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <glib.h>
#include <stdlib.h>
#include <string.h>

struct table {
    Elf *elf;
    Dwarf_CFI *rows;
    struct cfi_index *index; // NULL if the table is absent or unusable.
};

struct cfi {
    GMutex lock; // libdw caches as it reads.
    const struct elf_view *view;
    struct table eh_frame, debug_frame;
    bool looked_for_debug_frame;
    GByteArray *debug_file;
    Dwarf *dwarf;
};

struct cfi *cfi_open(const struct image *image)
{
    struct cfi *cfi = g_new0(struct cfi, 1);
    g_mutex_init(&cfi->lock);
    cfi->view = image_view(image);
    struct table *table = &cfi->eh_frame;
    table->elf = elf_memory((char *)(uintptr_t)cfi->view->file.bytes, cfi->view->file.size);
    table->rows = table->elf ? dwarf_getcfi_elf(table->elf) : NULL;
    if (!table->rows || (table->index = cfi_index_from_header(image)))
        return cfi;
    const struct elf_section *section = elf_view_section(cfi->view, ".eh_frame");
    if (section)
        table->index = cfi_index_from_section(table->elf, (size_t)(section - cfi->view->section));
    return cfi;
}

void cfi_close(struct cfi *cfi)
{
    if (!cfi)
        return;
    cfi_index_destroy(cfi->eh_frame.index);
    cfi_index_destroy(cfi->debug_frame.index);
    dwarf_cfi_end(cfi->eh_frame.rows);
    dwarf_end(cfi->dwarf);
    elf_end(cfi->eh_frame.elf);
    elf_end(cfi->debug_frame.elf);
    if (cfi->debug_file)
        g_byte_array_unref(cfi->debug_file);
    g_mutex_clear(&cfi->lock);
    g_free(cfi);
}

/** Makes an ELF file of one section. Given the real file, libdw would inflate all its DWARF. */
static GByteArray *isolate_section(const struct elf_view *view, const struct elf_section *section)
{
    struct front {
        Elf64_Ehdr file;
        Elf64_Shdr section[3];
        char names[16];
    } front = {view->header};
    front.file.e_phoff = front.file.e_phnum = 0;
    front.file.e_shoff = offsetof(struct front, section);
    front.file.e_shnum = 3;
    front.file.e_shstrndx = 2;
    front.section[1] = section->header;
    front.section[1].sh_name = 1;
    front.section[1].sh_addr = 0;
    front.section[1].sh_offset = sizeof front;
    front.section[2] = (Elf64_Shdr){.sh_type = SHT_STRTAB,
                                    .sh_offset = offsetof(struct front, names),
                                    .sh_size = sizeof front.names};
    g_strlcpy(front.names + 1, section->name, sizeof front.names - 1);
    GByteArray *file = g_byte_array_append(g_byte_array_new(), (void *)&front, sizeof front);
    return g_byte_array_append(file, section->content.bytes, (unsigned)section->content.size);
}

static void open_debug_frame(struct cfi *cfi)
{
    const struct elf_section *section = elf_view_section(cfi->view, ".debug_frame");
    if (!section)
        section = elf_view_section(cfi->view, ".zdebug_frame");
    if (!section || section->content.size > INT32_MAX)
        return;
    struct table *table = &cfi->debug_frame;
    cfi->debug_file = isolate_section(cfi->view, section);
    table->elf = elf_memory((char *)cfi->debug_file->data, cfi->debug_file->len);
    cfi->dwarf = table->elf ? dwarf_begin_elf(table->elf, DWARF_C_READ, NULL) : NULL;
    table->rows = dwarf_getcfi(cfi->dwarf);
    if (table->rows)
        table->index = cfi_index_from_section(table->elf, 1);
}

static Dwarf_Frame *table_row(const struct table *table, uint64_t address, struct cfi_entry *entry)
{
    Dwarf_Frame *row;
    bool found = table->index && cfi_index_find(table->index, address, entry) &&
                 dwarf_cfi_addrframe(table->rows, address, &row) == 0;
    return found ? row : NULL;
}

/** Returns the row of `address`, to free, or NULL. */
static Dwarf_Frame *find_row(struct cfi *cfi, uint64_t address, struct cfi_entry *entry)
{
    Dwarf_Frame *row = table_row(&cfi->eh_frame, address, entry);
    if (row)
        return row;
    if (!cfi->looked_for_debug_frame)
        open_debug_frame(cfi);
    cfi->looked_for_debug_frame = true;
    return table_row(&cfi->debug_frame, address, entry);
}

/** Adds the step for one register of the caller, given the one for its stack pointer. */
static enum cfi_answer add_register(struct frame_rule *rule, Dwarf_Frame *row, int column,
                                    int target)
{
    Dwarf_Op space[3], *op;
    size_t count;
    struct rule_step cfa = rule->step[RULE_STEP_SP];
    if (dwarf_frame_register(row, column, space, &op, &count) != 0)
        return CFI_NONE;
    if (count == 0 && target != ARCH_REG_PC)
        rule->kept |= 1U << target; // Not "undefined": libdw says that of an untouched rbx.
    else if (count == 0 && op)
        return CFI_ROOT;
    else if (count == 0)
        frame_rule_add(rule, target, column, false, 0);
    else if (count == 1 && op[0].atom == DW_OP_regx && op[0].number < ARCH_REG_COUNT)
        frame_rule_add(rule, target, (int)op[0].number, false, 0);
    else if (op[0].atom == DW_OP_call_frame_cfa &&
             (count == 1 || (count == 2 && op[1].atom == DW_OP_plus_uconst)))
        frame_rule_add(rule, target, cfa.base, true,
                       cfa.offset + (int64_t)(count == 2 ? (int32_t)op[1].number : 0));
    else
        return CFI_COMPLEX;
    return CFI_RULE;
}

static enum cfi_answer rule_from_row(Dwarf_Frame *row, struct frame_rule *rule)
{
    Dwarf_Op *cfa;
    size_t count;
    bool is_signal;
    int return_column = dwarf_frame_info(row, NULL, NULL, &is_signal);
    if (return_column < 0 || return_column >= ARCH_REG_COUNT ||
        dwarf_frame_cfa(row, &cfa, &count) != 0 || count == 0)
        return CFI_NONE;
    if (is_signal || count > 1 || cfa->atom != DW_OP_bregx || cfa->number >= ARCH_REG_COUNT)
        return CFI_COMPLEX;

    *rule = (struct frame_rule){0};
    frame_rule_add(rule, ARCH_REG_SP, (int)cfa->number, false, (int64_t)cfa->number2);
    enum cfi_answer answer = add_register(rule, row, return_column, ARCH_REG_PC);
    for (int number = 0; number < ARCH_REG_COUNT && answer == CFI_RULE; number++) {
        if (ARCH_PRESERVED_REGS >> number & 1)
            answer = add_register(rule, row, number, number);
    }
    return answer;
}

enum cfi_answer cfi_rule(struct cfi *cfi, uint64_t address, struct frame_rule *rule,
                         bool *is_eh_frame)
{
    struct cfi_entry entry;
    g_mutex_lock(&cfi->lock);
    Dwarf_Frame *row = find_row(cfi, address, &entry);
    enum cfi_answer answer = row ? rule_from_row(row, rule) : CFI_NONE;
    *is_eh_frame = row && entry.address;
    g_mutex_unlock(&cfi->lock);
    free(row);
    return answer;
}

bool cfi_entry(struct cfi *cfi, uint64_t address, struct cfi_entry *entry)
{
    g_mutex_lock(&cfi->lock);
    Dwarf_Frame *row = find_row(cfi, address, entry);
    g_mutex_unlock(&cfi->lock);
    bool found = row != NULL;
    free(row);
    return found;
}
