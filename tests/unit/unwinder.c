/* Seeded tests of the unwinder on what a target can make up: its stack, its code and its tables. */
#include "unit.h"

#include "base/clock.h"
#include "code/cfi.h"
#include "code/file_view.h"
#include "unwind/unwinder.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

enum {
    CODE_SIZE = 1 << 16,
    STACK_WORDS = 128,
};

static uint64_t stack[STACK_WORDS];

/** A word is an address in random code, in the C library or on the stack. */
static uint64_t random_word(GRand *random, const uint8_t *code)
{
    uint64_t offset = g_rand_int(random) % CODE_SIZE;
    uint64_t choices[] = {(uint64_t)code + offset, (uint64_t)getpid + offset,
                          (uint64_t)&stack[offset % STACK_WORDS]};
    return choices[g_rand_int(random) % G_N_ELEMENTS(choices)];
}

TEST(any_stack_in_any_code_ends_within_the_copy)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    uint8_t *code = mmap(NULL, CODE_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t index = 0; index < CODE_SIZE; index++)
        code[index] = (uint8_t)g_rand_int(random);
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        pause();
    }
    SCOPED(process_guard) struct process *process = process_open(child, NULL);
    struct image_store *store = image_store_create();
    SCOPED(address_space_guard) struct address_space *space = address_space_create(store, process);
    SCOPED(unwinder_guard) struct unwinder *unwinder = unwinder_create();

    size_t callers = 0;
    for (int round = 0; round < 1500; round++) {
        struct stack_copy copy = {clock_now(),
                                  .segment = {{(uint64_t)stack, sizeof stack, (void *)stack}}};
        for (size_t index = 0; index < STACK_WORDS; index++)
            stack[index] = random_word(random, code);
        for (int number = 0; number < ARCH_REG_COUNT; number++)
            regs_set(&copy.regs, number, random_word(random, code));
        regs_set(&copy.regs, ARCH_REG_SP, (uint64_t)&stack[16]);
        struct unwound unwound = unwinder_unwind(unwinder, space, &copy);
        assert_in_range(unwound.count, 1, STACK_WORDS + 16);
        assert_true(unwound.stack_top <= (uint64_t)&stack[STACK_WORDS]);
        callers += unwound.count - 1;
    }
    assert_true(callers > 100);
    image_store_destroy(store);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
}

static size_t count_rules(struct image *image)
{
    struct image_code_range code = image_code_range(image);
    size_t rules = 0;
    for (uint64_t address = code.start; address < code.end; address += 16) {
        struct frame_rule rule;
        bool is_eh_frame;
        if (cfi_rule(image_cfi(image), address, &rule, &is_eh_frame) != CFI_RULE)
            continue;
        rules++;
        assert_in_range(rule.count, 2, ARCH_RULE_STEPS);
        for (unsigned index = 0; index < rule.count; index++)
            assert_true(rule.step[index].base < ARCH_REG_COUNT);
    }
    return rules;
}

static void damage_table(const char *program, const char *section)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    const char *targets = getenv("SAMPLER_TARGETS");
    g_autofree char *path = g_build_filename(targets ? targets : "build/targets", program, NULL);
    g_autofree char *file = NULL;
    size_t size, rules = 0;
    assert_true(g_file_get_contents(path, &file, &size, NULL));
    for (int round = 0; round < 200; round++) {
        uint8_t *bytes = memcpy(file_view_allocate(size), file, size);
        SCOPED(image_guard) struct image *image = image_from_bytes(bytes, size, path, NULL);
        const Elf64_Shdr *table = &elf_view_section(image_view(image), section)->header;
        for (int count = 0; count < round % 8; count++)
            bytes[table->sh_offset + g_rand_int(random) % table->sh_size] =
                (uint8_t)g_rand_int(random);
        rules += count_rules(image);
    }
    assert_true(rules > 200);
}

TEST(damaged_tables_give_sound_rules_or_none)
{
    damage_table("frames", ".eh_frame");
    damage_table("frames", ".eh_frame_hdr");
    damage_table("frames-debug-frame", ".debug_frame");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_stack_in_any_code_ends_within_the_copy),
        cmocka_unit_test(damaged_tables_give_sound_rules_or_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
