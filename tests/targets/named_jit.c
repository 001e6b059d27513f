/*
 * A JIT with one piece of code, which is `jit_even` when `call_even` runs it and `jit_odd` when
 * `call_odd` does. Its argument says how it names the code:
 *   map, dump  before each turn, in a perf map or in a jitdump in the working folder
 *   buffered   the same jitdump through stdio, which it flushes only at the start
 *   exit              in a perf map, once SIGTERM has come
 *   none       not at all: the test does, from the address that is printed
 */
#include "target.h"

#include <fcntl.h>
#include <sys/mman.h>

enum {
    CODE_SIZE = 256,
    TURN = 60 * 1000 * 1000
};

static void (*code)(void);
static int map = -1;
static FILE *dump;
static volatile sig_atomic_t is_ending;

FRAME static void model(void)
{
    BURN(200000);
}

static void open_map(void)
{
    char path[64];
    sprintf(path, "/tmp/perf-%d.map", getpid());
    REQUIRE((map = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600)) >= 0);
}

static void open_dump(int buffering)
{
    char path[64];
    sprintf(path, "jit-%d.dump", getpid());
    uint32_t header[10] = {0x4a695444, 1, sizeof header};
    static char buffer[1 << 20];
    REQUIRE((dump = fopen(path, "w+")) && setvbuf(dump, buffer, buffering, sizeof buffer) == 0);
    REQUIRE(fwrite(header, sizeof header, 1, dump) && fflush(dump) == 0);
    REQUIRE(mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) != MAP_FAILED);
}

static void announce(const char *name)
{
    uintptr_t at = (uintptr_t)code;
    struct {
        uint32_t type, length;
        uint64_t time, process, mapped_at, address, size, index;
        char name_and_code[16 + CODE_SIZE];
    } load = {0, sizeof load, now(), 0, at, at, CODE_SIZE, 0, ""};
    strcpy(load.name_and_code, name);
    REQUIRE(!dump || fwrite(&load, sizeof load, 1, dump));
    REQUIRE(map < 0 || dprintf(map, "%lx %x %s\n", at, CODE_SIZE, name) > 0);
}

#define TAKE_TURN(name)                                                                            \
    announce(name);                                                                                \
    for (int64_t end = now() + TURN; now() < end;)                                                 \
    code()

FRAME static void call_even(void)
{
    TAKE_TURN("jit_even");
}

FRAME static void call_odd(void)
{
    TAKE_TURN("jit_odd");
}

static void note_end(int number)
{
    is_ending = number;
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    char *memory =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(memory != MAP_FAILED);
    code = memcpy(memory, model, CODE_SIZE);
    __builtin___clear_cache(memory, memory + CODE_SIZE);
    if (strcmp(argv[1], "map") == 0)
        open_map();
    if (strcmp(argv[1], "dump") == 0)
        open_dump(_IONBF);
    if (strcmp(argv[1], "buffered") == 0)
        open_dump(_IOFBF);
    signal(SIGTERM, note_end);
    printf("code %lx\n", (uintptr_t)code);
    ready();
    while (!is_ending) {
        call_even();
        call_odd();
    }
    if (strcmp(argv[1], "exit") == 0) {
        open_map();
        announce("jit_last");
    }
    return 0;
}
