/* The layout of include/heap/agent.h. The code is copied as it is, so nothing may be writable. */
ENTRY(agent_entry)
SECTIONS
{
    . = 0x8000;
    .text : { KEEP(*(.text.entry)) *(.text .text.* .rodata .rodata.*) }
    ASSERT(. <= 0x10000, "the agent's code is too large")
    .unwanted : { *(.data .data.* .bss .bss.* .got .got.* .rela.*) }
    ASSERT(SIZEOF(.unwanted) == 0, "the agent has variables or relocations")
    agent_data = ADDR(.text) + 0x8000;
    /DISCARD/ : { *(.eh_frame .note.* .comment) }
}
