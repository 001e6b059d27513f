/* Hooks small functions in our own memory, and runs them. */
#include "unit.h"

#include "arch/hook.h"

#include <string.h>
#include <sys/mman.h>

struct example {
    const char *code;
    size_t size;
    const char *refusal; // Part of the reason, or NULL if it can be hooked.
};
#define CODE(bytes) bytes, sizeof bytes - 1

// Each takes one number and returns one. Filling follows it, and a helper lies at HELPER.
enum {
    HELPER = 64,
    SLOT = 1024,
    TABLE = 4096,
    TABLE_BITS = 4,
    ROOM = 65536
};

#if defined(__x86_64__)
static const char FILLING[] = "\x90", HELPER_CODE[] = "\x48\x8d\x47\x07\xc3"; // argument + 7
static const char AGENT_CODE[] = "\xb8\x63\0\0\0\xc3";                        // 99
static const struct example EXAMPLES[] = {
    {CODE("\x55\x53\x48\x89\xf8\x5b\x5d\xc3")},                     // Pushes.
    {CODE("\x48\x85\xff\x74\x05\x48\x8d\x47\x01\xc3\x31\xc0\xc3")}, // A short branch.
    {CODE("\x85\xff\x0f\x84\x38\0\0\0\x89\xf8\xc3")},               // A long branch.
    {CODE("\x8b\x05\x3a\0\0\0\xc3")},                               // A load by rip.
    {CODE("\x80\x3d\x39\0\0\0\x48\x0f\x94\xc0\x0f\xb6\xc0\xc3")},   // The same, with an immediate.
    {CODE("\x50\xe8\x3a\0\0\0\x59\x48\xff\xc0\xc3")},               // A call.
    {CODE("\xf3\x0f\x1e\xfa\xe9\x37\0\0\0")},                       // endbr64 and a jump.
    {CODE("\x48\x85\xff\x74\x3b\x48\x89\xf8\x48\x83\xe8\x02\xc3")}, // An opening test.
    {CODE("\x48\x85\xff\x74\x3b\xb8\0\0\0\0\x0f\x95\xc0\xc3")}, // The same, with its flags in use.
    {CODE("\xeb\x3e")},                                         // Short, before padding.
    {CODE("\x31\xc0\xff\xc0\xff\xcf\x7f\xfa\xc3"), "branches into"}, // A loop.
    {CODE("\x31\xc0\xff\xc0\x06\x7f\xfb\xc3"), "branches into"},     // After a bad byte.
    {CODE("\xff\xd7\x48\xff\xc0\xc3"), "`call`"},
    {CODE("\xcc\x48\x89\xf8\x90\xc3"), "`int3`"},
    {CODE("\xe3\x3e\x48\x89\xf8\xc3"), "`jrcxz`"},
    {CODE("\x06\x48\x89\xf8\x90\xc3"), "cannot be decoded"},
    {"\xc3\x31\xc0\xc3", 1, "shorter than a jump"},
};
#elif defined(__aarch64__)
#define WORDS(...)                                                                                 \
    (const char *)(const uint32_t[]){__VA_ARGS__, 0}, sizeof((uint32_t[]){__VA_ARGS__})
#define RET 0xd65f03c0
#define ADD_ONE 0x91000400
static const char FILLING[] = "\x1f\x20\x03\xd5", HELPER_CODE[] = "\0\x1c\0\x91\xc0\x03\x5f\xd6";
static const char AGENT_CODE[] = "\x60\x0c\x80\xd2\xc0\x03\x5f\xd6";
static const struct example EXAMPLES[] = {
    {WORDS(0xa9bf7bfd, 0xa8c17bfd, RET)},                      // A push.
    {WORDS(0xb4000200, ADD_ONE, RET)},                         // cbz
    {WORDS(0x37100200, ADD_ONE, RET)},                         // tbnz
    {WORDS(0x58000200, RET)},                                  // ldr of a literal
    {WORDS(0x30000200, RET)},                                  // adr
    {WORDS(0xf0ffffe0, RET)},                                  // adrp, backwards
    {WORDS(0xd503245f, 0x1400000f)},                           // bti c, and a jump.
    {WORDS(0xd503233f, ADD_ONE, 0xd50323bf, RET)},             // paciasp
    {WORDS(0xd503237f, ADD_ONE, 0xd50323ff, RET)},             // pacibsp
    {WORDS(0xd503245f, ADD_ONE, 0x17ffffff), "branches into"}, // A loop.
    {WORDS(0xd4200000, RET), "cannot be moved"},               // brk
    {WORDS(0xd63f0000, RET), "cannot be moved"},               // blr
    {WORDS(0x9c000200, RET), "cannot be moved"},               // A vector literal.
};
#endif

typedef uint64_t function(uint64_t);

static uint64_t call(uint64_t address, uint64_t argument)
{
    __builtin___clear_cache((char *)(address & -(uint64_t)TABLE), (char *)(address | (TABLE - 1)));
    return ((function *)address)(argument);
}

static struct hook_request lay_out(uint8_t *room, const struct example *example,
                                   enum hook_path path)
{
    memset(room, 0, ROOM);
    for (size_t offset = 0; offset < HELPER; offset += sizeof FILLING - 1)
        memcpy(room + offset, FILLING, sizeof FILLING - 1);
    memcpy(room, example->code, MAX(example->size, strlen(example->code)));
    memcpy(room + HELPER, HELPER_CODE, sizeof HELPER_CODE);
    memcpy(room + 2 * HELPER, AGENT_CODE, sizeof AGENT_CODE);
    uint64_t base = (uint64_t)room;
    return (struct hook_request){{base, example->size, room},
                                 base + SLOT,
                                 base + 2 * HELPER,
                                 path,
                                 base + TABLE,
                                 TABLE_BITS,
                                 4};
}

static void install(uint8_t *room, const struct hook_code *code)
{
    memcpy(room + SLOT, code->slot, sizeof code->slot);
    memcpy(room, code->patch, code->patch_size);
}

static uint8_t *map_room(void)
{
    return mmap(NULL, ROOM, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

TEST(a_hooked_function_gives_the_same_results_or_is_refused)
{
    uint8_t *room = map_room();
    for (const struct example *each = EXAMPLES; each < EXAMPLES + G_N_ELEMENTS(EXAMPLES); each++) {
        struct hook_request request = lay_out(room, each, HOOK_PATH_FILTER);
        struct hook_code code;
        struct error err;
        assert_int_equal(arch_build_hook(&request, &code, &err), !each->refusal);
        if (each->refusal) {
            assert_non_null(strstr(err.cause, each->refusal));
            continue;
        }
        uint64_t address = request.function.address,
                 before[] = {call(address, 0), call(address, 5)};
        install(room, &code);
        assert_int_equal(call(address, 0), before[0]);
        assert_int_equal(call(address, 5), before[1]);
        assert_int_equal(call(code.trampoline, 5), before[1]);
    }
    munmap(room, ROOM);
}

TEST(the_fast_paths_reach_the_agent_only_when_they_should)
{
    uint8_t *room = map_room();
    struct hook_code code;
    struct hook_request request = lay_out(room, EXAMPLES, HOOK_PATH_FILTER);
    assert_true(arch_build_hook(&request, &code, NULL));
    install(room, &code);
    room[TABLE + 3] = 1;
    assert_int_equal(call(request.function.address, 0x7020), 0x7020);
    assert_int_equal(call(request.function.address, 0x7030), 99);

    request = lay_out(room, EXAMPLES, HOOK_PATH_COUNTDOWN);
    assert_true(arch_build_hook(&request, &code, NULL));
    install(room, &code);
    for (int site = 0; site < 1 << TABLE_BITS; site++)
        room[TABLE + 64 * site] = 30;
    uint64_t results[4];
    for (volatile int round = 0; round < 4; round++) // One call site.
        results[round] = call(request.function.address, 10);
    assert_memory_equal(results, ((uint64_t[]){10, 10, 99, 99}), sizeof results);
    assert_int_equal(call(request.function.address, UINT64_MAX), 99);
    munmap(room, ROOM);
}

TEST(any_bytes_are_refused_or_get_moves_that_lead_into_the_slot)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (int round = 0; round < 5000; round++) {
        uint8_t bytes[24 + HOOK_CODE_MARGIN];
        for (size_t index = 0; index < sizeof bytes; index++)
            bytes[index] = (uint8_t)g_rand_int(random);
        struct hook_request request = {{0x400000, (size_t)round % 24, bytes},
                                       0x500000,
                                       0x600000,
                                       (enum hook_path)(round % 3),
                                       0x700000,
                                       TABLE_BITS,
                                       4};
        struct hook_code code;
        for (unsigned move = 0; arch_build_hook(&request, &code, NULL) && move < code.move_count;
             move++) {
            assert_in_range(code.move[move].from, 0x400001, 0x400000 + code.patch_size - 1);
            assert_in_range(code.move[move].to, code.trampoline + 1, 0x500000 + HOOK_SLOT_SIZE);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_hooked_function_gives_the_same_results_or_is_refused),
        cmocka_unit_test(the_fast_paths_reach_the_agent_only_when_they_should),
        cmocka_unit_test(any_bytes_are_refused_or_get_moves_that_lead_into_the_slot),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
