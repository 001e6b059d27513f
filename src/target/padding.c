#include "target/padding.h"

#include <elf.h>
#include <errno.h>
#include <glib.h>
#include <string.h>
#include <sys/ptrace.h>

// How far before the end of the page each slot starts.
static const uint64_t SLOT_REACH[PADDING_SLOTS] = {
    [PADDING_TRANSFER] = 96, [PADDING_WAIT] = 192, [PADDING_CALL] = 512};
enum {
    LARGEST_STUB = 320,
    MAX_SEGMENTS = 64
};
_Static_assert((int)PADDING_SLOTS <= (int)PROCESS_STUBS, "the process remembers every slot");

static bool read_exactly(const struct hold *hold, uint64_t address, void *buffer, size_t size)
{
    return process_read_through(hold->process, hold->tid, address, buffer, size) == size;
}

static bool is_loaded(const Elf64_Phdr *segments, size_t count, uint64_t start, uint64_t end)
{
    for (const Elf64_Phdr *segment = segments; segment < segments + count; segment++) {
        if (segment->p_type == PT_LOAD && segment->p_vaddr < end &&
            segment->p_vaddr + segment->p_memsz > start)
            return true;
    }
    return false;
}

/** Returns the address `reach` bytes before the end of the code of the module at `base`, if free.
 */
static uint64_t find_in_module(const struct hold *hold, uint64_t base, bool is_vdso, uint64_t reach)
{
    Elf64_Ehdr header;
    Elf64_Phdr segments[MAX_SEGMENTS];
    if (!read_exactly(hold, base, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phnum > MAX_SEGMENTS ||
        !read_exactly(hold, base + header.e_phoff, segments, header.e_phnum * sizeof *segments))
        return 0;

    uint64_t page_mask = (uint64_t)getpagesize() - 1, lowest = UINT64_MAX;
    for (const Elf64_Phdr *segment = segments; segment < segments + header.e_phnum; segment++) {
        if (segment->p_type != PT_LOAD)
            continue;
        lowest = MIN(lowest, segment->p_vaddr & ~page_mask);
        uint64_t used_end = segment->p_vaddr + segment->p_memsz;
        // The vDSO has no file, so debuggers read its section headers from memory.
        if (is_vdso)
            used_end = MAX(used_end, lowest + header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr));
        uint64_t page_end = (used_end + page_mask) & ~page_mask;
        if ((segment->p_flags & (PF_X | PF_W)) == PF_X && page_end - used_end >= reach &&
            !is_loaded(segments, header.e_phnum, page_end - reach, page_end))
            return base - lowest + page_end - reach;
    }
    return 0;
}

static uint64_t find_slot(const struct hold *hold, enum padding_slot slot)
{
    // The loader comes first: programs sometimes move or checksum their own code.
    static const uint64_t modules[] = {AT_BASE, AT_PHDR, AT_SYSINFO_EHDR};
    for (size_t module = 0; module < G_N_ELEMENTS(modules); module++) {
        uint64_t base =
            process_auxv_value(hold->process, modules[module]) & -(uint64_t)getpagesize();
        uint64_t address =
            base ? find_in_module(hold, base, modules[module] == AT_SYSINFO_EHDR, SLOT_REACH[slot])
                 : 0;
        if (address)
            return address;
    }
    return 0;
}

static bool holds_code(const struct hold *hold, uint64_t address, const uint8_t *code, size_t size)
{
    uint8_t found[LARGEST_STUB];
    return read_exactly(hold, address, found, size) && memcmp(found, code, size) == 0;
}

uint64_t padding_last_address(struct process *process, enum padding_slot slot)
{
    return process_stub_addresses(process)[slot];
}

bool padding_may_begin(enum padding_slot slot, uint64_t address)
{
    return (address + SLOT_REACH[slot]) % (uint64_t)getpagesize() == 0;
}

uint64_t padding_place(const struct hold *hold, enum padding_slot slot, const uint8_t *code,
                       size_t size)
{
    g_assert(size <= SLOT_REACH[slot] - (slot ? SLOT_REACH[slot - 1] : 0));
    uint64_t address = padding_last_address(hold->process, slot);
    if (address && holds_code(hold, address, code, size))
        return address;
    address = find_slot(hold, slot);
    if (address && !holds_code(hold, address, code, size) &&
        !padding_write_code(hold, address, code, size))
        address = 0;
    process_stub_addresses(hold->process)[slot] = address;
    return address;
}

bool padding_write_code(const struct hold *hold, uint64_t address, const uint8_t *code, size_t size)
{
    while (size > 0) {
        size_t skip = address % sizeof(long), length = MIN(size, sizeof(long) - skip);
        errno = 0;
        long word =
            length < sizeof word ? ptrace(PTRACE_PEEKTEXT, hold->tid, address - skip, NULL) : 0;
        memcpy((uint8_t *)&word + skip, code, length);
        if (errno || ptrace(PTRACE_POKETEXT, hold->tid, address - skip, word) != 0)
            return false;
        address += length;
        code += length;
        size -= length;
    }
    return true;
}
