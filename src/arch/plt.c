#include "arch/plt.h"

#include <elf.h>

/** `[endbr64] [mov $index, %r11d] [bnd] jmp *slot(%rip)`; the `mov` is mold's. */
static struct plt_stub decode_x86_64(struct span code, uint64_t address)
{
    unsigned at = span_u32(code, 0) == 0xfa1e0ff3 ? 4 : 0;
    if ((span_u32(code, at) & 0xffff) == 0xbb41)
        at += 6;
    if ((span_u32(code, at) & 0xff) == 0xf2)
        at++;
    if ((span_u32(code, at) & 0xffff) != 0x25ff)
        return (struct plt_stub){0};
    int64_t displacement = (int32_t)span_u32(code, at + 2);
    at += 6;
    bool binds_lazily = (span_u32(code, at) & 0xff) == 0x68; // A `push` and a `jmp` follow.
    return (struct plt_stub){address + at + (uint64_t)displacement,
                             binds_lazily || at > 8 ? 16 : 8};
}

/** `[bti c] adrp x16, page; ldr x17, [x16, offset]; add x16, x16, offset; [autia1716] br x17` */
static struct plt_stub decode_aarch64(struct span code, uint64_t address)
{
    unsigned at = span_u32(code, 0) == 0xd503245f ? 4 : 0;
    uint32_t adrp = span_u32(code, at), load = span_u32(code, at + 4);
    if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
        return (struct plt_stub){0};
    int64_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);
    pages -= (pages & 1 << 20) * 2;
    uint64_t page = ((address + at) & ~UINT64_C(0xfff)) + (uint64_t)(pages * 4096);
    bool is_short = span_u32(code, 12) == 0xd61f0220;
    return (struct plt_stub){page + (load >> 10 & 0xfff) * 8, is_short ? 16 : 24};
}

struct plt_stub plt_decode(unsigned machine, struct span code, uint64_t address)
{
    switch (machine) {
    case EM_X86_64:
        return decode_x86_64(code, address);
    case EM_AARCH64:
        return decode_aarch64(code, address);
    default:
        return (struct plt_stub){0};
    }
}
