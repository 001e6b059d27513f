#include "unwind/expression_step.h"

#include "code/cfi.h"

#include <glib.h>

#define UNW_REMOTE_ONLY
#include <libunwind.h>

// Exported for the likes of libunwind-ptrace, but in no header.
#define search_unwind_table UNW_OBJ(dwarf_search_unwind_table)
int search_unwind_table(unw_addr_space_t, unw_word_t, unw_dyn_info_t *, unw_proc_info_t *, int,
                        void *);

enum {
    TABLE_ADDRESS = 8,  // Where libunwind is told that a table of one entry is.
    READ_LIMIT = 50000, // A damaged expression may loop.
};

struct expression_stepper {
    unw_addr_space_t space;
};

struct attempt {
    struct cursor *cursor;
    struct cfi_entry entry;
    enum step failure;
    unsigned reads;
};

static int find_proc_info(unw_addr_space_t space, unw_word_t pc, unw_proc_info_t *info,
                          int need_unwind_info, void *data)
{
    const struct attempt *attempt = data;
    const struct code_region *region = &attempt->cursor->region;
    unw_dyn_info_t table = {.start_ip = region->start,
                            .end_ip = region->end,
                            .format = UNW_INFO_FORMAT_REMOTE_TABLE,
                            .u.rti = {.segbase = attempt->entry.address + region->bias,
                                      .table_data = TABLE_ADDRESS,
                                      .table_len = 1}};
    // Any error but "no info", after which libunwind would guess at a frame pointer.
    bool found = pc >= region->start && pc < region->end &&
                 search_unwind_table(space, pc, &table, info, need_unwind_info, data) >= 0;
    return found ? 0 : -UNW_EINVAL;
}

static void put_unwind_info(unw_addr_space_t space G_GNUC_UNUSED,
                            unw_proc_info_t *info G_GNUC_UNUSED, void *data G_GNUC_UNUSED)
{
}

static int get_dyn_info_list_addr(unw_addr_space_t space G_GNUC_UNUSED,
                                  unw_word_t *address G_GNUC_UNUSED, void *data G_GNUC_UNUSED)
{
    return -UNW_ENOINFO;
}

/** What the file lacks reads as zeros, such as the address of a personality routine. */
static bool read_image(const struct code_region *region, uint64_t address, unw_word_t *word)
{
    size_t count;
    const Elf64_Phdr *segment = image_segments(region->image, &count);
    struct span loaded = elf_view_at(image_view(region->image), address - region->bias);
    *word = 0;
    span_read(loaded, 0, word, MIN(loaded.size, sizeof *word));
    for (size_t index = 0; index < count; index++) {
        if (address - region->bias - segment[index].p_vaddr < segment[index].p_memsz)
            return true;
    }
    return false;
}

static int access_mem(unw_addr_space_t space G_GNUC_UNUSED, unw_word_t address, unw_word_t *word,
                      int write, void *data)
{
    struct attempt *attempt = data;
    if (write || attempt->reads++ > READ_LIMIT)
        return -UNW_EINVAL;
    if (address == TABLE_ADDRESS)
        *word = (uint32_t)(attempt->entry.function - attempt->entry.address);
    else if (!cursor_read(attempt->cursor, address, word) &&
             !read_image(&attempt->cursor->region, address, word)) {
        attempt->failure = STEP_OUT_OF_STACK;
        return -UNW_EINVAL;
    }
    return 0;
}

static int access_reg(unw_addr_space_t space G_GNUC_UNUSED, unw_regnum_t number, unw_word_t *word,
                      int write, void *data)
{
    struct attempt *attempt = data;
    const struct cursor *cursor = attempt->cursor;
    if (write || number < 0 || number >= ARCH_REG_COUNT)
        return -UNW_EBADREG;
    if (!regs_has(&cursor->regs, number)) {
        attempt->failure = STEP_NEEDS_REGISTERS;
        return -UNW_EBADREG;
    }
    *word = number == ARCH_REG_PC ? cursor_address(cursor) : cursor->regs.value[number];
    return 0;
}

struct expression_stepper *expression_stepper_create(void)
{
    unw_accessors_t accessors = {find_proc_info, put_unwind_info, get_dyn_info_list_addr,
                                 access_mem, access_reg};
    struct expression_stepper *stepper = g_new(struct expression_stepper, 1);
    stepper->space = unw_create_addr_space(&accessors, 0);
    // Its cache goes by address alone, and we serve many processes.
    unw_set_caching_policy(stepper->space, UNW_CACHE_NONE);
    return stepper;
}

void expression_stepper_destroy(struct expression_stepper *stepper)
{
    if (stepper)
        unw_destroy_addr_space(stepper->space);
    g_free(stepper);
}

enum step expression_step(struct expression_stepper *stepper, struct cursor *cursor)
{
    struct attempt attempt = {cursor, .failure = STEP_LOST};
    unw_cursor_t frame;
    if (!cfi_entry(image_cfi(cursor->region.image), cursor_address(cursor) - cursor->region.bias,
                   &attempt.entry) ||
        !attempt.entry.address || unw_init_remote(&frame, stepper->space, &attempt) < 0 ||
        unw_step(&frame) <= 0)
        return attempt.failure;

    struct regs caller = {0};
    uint64_t wanted = ARCH_PRESERVED_REGS | UINT64_C(1) << ARCH_REG_SP | UINT64_C(1) << ARCH_REG_PC;
    for (int number = 0; number < ARCH_REG_COUNT; number++) {
        unw_word_t value;
        if (wanted >> number & 1 && unw_get_reg(&frame, number, &value) == 0)
            regs_set(&caller, number, value);
    }
    if (!regs_has(&caller, ARCH_REG_SP) || !regs_has(&caller, ARCH_REG_PC))
        return attempt.failure;
    regs_set(&caller, ARCH_REG_PC, arch_code_address(caller.value[ARCH_REG_PC]));
    cursor->regs = caller;
    cursor->after_call = true;
    return STEP_DONE;
}
