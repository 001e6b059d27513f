/* `shapes NAME [ARGUMENT]`: on each cue, uses the heap in one way and prints `done`. */
#include "cue.h"
#include "filter.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <ucontext.h>

#define MIB ((size_t)1 << 20)

static const char *argument;

static void pause_until(int64_t time)
{
    struct timespec until = {time / 1000000000, time % 1000000000};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

/** Every stack comes through this one place, as through `operator new`. */
FRAME static void keep(size_t size, size_t total)
{
    for (size_t kept = 0; kept < total; kept += size)
        REQUIRE(escape(malloc(size)));
}

#define KEEPER(name, size, total)                                                                  \
    FRAME static void keep_##name(void)                                                            \
    {                                                                                              \
        keep(size, total);                                                                         \
        NO_TAIL_CALL();                                                                            \
    }
KEEPER(16, 16, 20 * MIB)
KEEPER(1k, 1024, 20 * MIB)
KEEPER(64k, 65536, 20 * MIB)
KEEPER(1m, MIB, 20 * MIB)
KEEPER(64m, 64 * MIB, 128 * MIB)
KEEPER(bulk, 8192, 760 * MIB)
KEEPER(last, 256, 20 * MIB)

static void sizes(void)
{
    keep_16();
    keep_1k();
    keep_64k();
    keep_1m();
    keep_64m();
    keep_bulk();
    keep_last();
}

FRAME static void churn(void)
{
    for (int call = 0; call < 1000; call++)
        free(escape(malloc(1000)));
}

FRAME static void drip(void)
{
    escape(malloc(60));
}

FRAME static void fill_once(void)
{
    keep(500, 4 * MIB);
    NO_TAIL_CALL();
}

/** For four seconds, leaks 60,000 bytes a second. */
static void leak(void)
{
    fill_once();
    int64_t began = now();
    for (int dripped = 0; dripped < 4000; churn()) {
        for (; dripped < 4000 && dripped < (now() - began) / 1000000; dripped++)
            drip();
    }
}

FRAME static void *short_lived(void)
{
    return escape(malloc(200));
}

/** Allocates on one cue, more than the ring holds on the next, and then frees all. */
static void burst(void)
{
    enum {
        FIRST = 1000,
        ALL = 600000
    };
    static void *blocks[ALL];
    static int count;
    for (int end = count ? ALL : FIRST; count < end; count++)
        blocks[count] = short_lived();
    for (int index = 0; count == ALL && index < ALL; index++)
        free(blocks[index]);
}

static void descend(unsigned path, int depth);

#define BRANCH(digit)                                                                              \
    FRAME static void branch_##digit(unsigned path, int depth)                                     \
    {                                                                                              \
        descend(path, depth);                                                                      \
        NO_TAIL_CALL();                                                                            \
    }
// clang-format off
BRANCH(0) BRANCH(1) BRANCH(2) BRANCH(3) BRANCH(4) BRANCH(5) BRANCH(6) BRANCH(7) BRANCH(8) BRANCH(9)
static void (*const BRANCHES[])(unsigned, int) = {
    branch_0, branch_1, branch_2, branch_3, branch_4, branch_5, branch_6, branch_7, branch_8, branch_9};
// clang-format on

static void descend(unsigned path, int depth)
{
    if (depth)
        BRANCHES[path % 10](path / 10, depth - 1);
    else
        free(escape(malloc(8000 + path)));
}

/** Allocates once from each of the next quarter of 100,000 stacks. */
static void stacks(void)
{
    static unsigned count;
    for (unsigned end = count + 25000; count < end; count++)
        descend(count % 100000, 5);
}

static void library(void)
{
    void *loaded = dlopen(argument, RTLD_NOW | RTLD_DEEPBIND);
    REQUIRE(loaded);
    void (*leak_in_library)(void) = (void (*)(void))dlsym(loaded, "leak_in_library");
    if (leak_in_library)
        leak_in_library();
}

static void mapped(void)
{
    char *pages = mmap(NULL, 32 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(pages, 1, 32 * MIB);
    free(escape(malloc(MIB / 16)));
}

static void fragmented(void)
{
    static void *blocks[8192];
    for (int index = 0; index < 8192; index++) {
        blocks[index] = memset(malloc(4000), 1, 4000);
        escape(malloc(16));
    }
    for (int index = 0; index < 8192; index++)
        free(blocks[index]);
}

FRAME static void leak_in_child(void)
{
    keep(1000, 1000000);
    NO_TAIL_CALL();
}

/** Starts a child that leaks on each cue of its own. */
static void parent(void)
{
    pid_t child = fork();
    if (child > 0) {
        printf("child %d\n", child);
        return;
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
    for (; await_cue(); say("done"))
        leak_in_child();
    _exit(0);
}

static pthread_barrier_t all_have_kept;

static void *keep_as(void *name)
{
    prctl(PR_SET_NAME, name);
    keep(1000, 1000 * strlen(name));
    pthread_barrier_wait(&all_have_kept);
    pause();
    return NULL;
}

static void threads(void)
{
    pthread_barrier_init(&all_have_kept, NULL, 4);
    start_thread(keep_as, "one");
    start_thread(keep_as, "other");
    start_thread(keep_as, "other");
    keep(1000, 7000);
    pthread_barrier_wait(&all_have_kept);
}

static void become(void)
{
    keep_1m();
    say("done");
    await_cue();
    execl(argument, argument, NULL);
}

static void on_fiber(void (*act)(void))
{
    static char stack[1 << 16];
    ucontext_t fiber, home;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    fiber.uc_link = &home;
    makecontext(&fiber, act, 0);
    swapcontext(&home, &fiber);
}

/** No function can be called in a fiber, so the sampler looks again and again. */
static void keep_sampler_waiting(void)
{
    struct rusage before, usage;
    say("done");
    getrusage(RUSAGE_THREAD, &before);
    do
        getrusage(RUSAGE_THREAD, &usage);
    while (usage.ru_nvcsw < before.ru_nvcsw + 2);
}

static void change_meanwhile(void)
{
    keep_sampler_waiting();
    if (argument)
        execl(argument, argument, NULL);
    filter_call(SYS_munlock, SECCOMP_RET_KILL_PROCESS);
}

/** Becomes the argument, or gains a filter, while the sampler is planning its calls. */
static void turncoat(void)
{
    on_fiber(change_meanwhile);
}

static void *allocate_under_filter(void *unused)
{
    filter_call(SYS_process_vm_readv, SECCOMP_RET_KILL_PROCESS);
    say("done");
    await_cue();
    on_fiber(keep_1m);
    return unused;
}

static void sandbox(void)
{
    pthread_join(start_thread(allocate_under_filter, NULL), NULL);
}

static void *doze(void *tid)
{
    if (tid)
        *(_Atomic pid_t *)tid = gettid();
    pause();
    return NULL;
}

/** Calls `exec` when the sampler holds some of its threads, and has yet to seize the rest. */
static void defector(void)
{
    _Atomic pid_t watched = 0;
    for (int index = 0; index < 2000; index++)
        start_thread(doze, index == 50 ? (void *)&watched : NULL);
    while (!watched) {
    }
    char path[64], stat[128] = "";
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", watched);
    int fd = open(path, O_RDONLY);
    say("done");
    while (!strstr(stat, ") t "))
        REQUIRE(pread(fd, stat, sizeof stat - 1, 0) > 0);
    for (int64_t began = now(); now() - began < 1000000;) {
    }
    execl(argument, argument, NULL);
}

static int linger(void *unused)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    return syscall(SYS_ppoll, unused, 0, NULL, NULL);
}

/** Starts a child that shares its memory, as one of `vfork` does, and then one that does not. */
static void share(void)
{
    static _Alignas(16) char stack[1 << 16];
    REQUIRE(clone(linger, stack + sizeof stack, CLONE_VM | SIGCHLD, NULL) > 0);
    parent();
}

static void *exec_true(void *unused)
{
    execl("/bin/true", "true", NULL);
    return unused;
}

/** A thread other than the first calls `exec`. */
static void usurp(void)
{
    keep_1m();
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, exec_true, NULL) == 0);
    pthread_join(thread, NULL);
}

static void *print_statistics(void *unused)
{
    pause_until(now() + 50000000);
    malloc_stats(); // It writes with an arena locked.
    return unused;
}

static void *resize_for_ever(void *block)
{
    for (size_t round = 0;; round++) {
        block = escape(realloc(block, 50000 + round % 2));
        pause_until(now() + 1000000);
    }
    return block;
}

/** Leaves one thread blocked with the allocator's lock, and another waiting for it. */
static void deadlock(void)
{
    int ends[2];
    static char page[65536];
    void *block = escape(malloc(100000));
    REQUIRE(pipe(ends) == 0 && write(ends[1], page, sizeof page) == sizeof page);
    dup2(ends[1], STDERR_FILENO);
    start_thread(resize_for_ever, block);
    start_thread(print_statistics, NULL);
}

/** Overwrites the agent's data, as a wild pointer might. */
static void scribble(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    unsigned long start, end;
    for (char line[512]; fgets(line, sizeof line, maps);) {
        if (sscanf(line, "%lx-%lx", &start, &end) == 2 && end - start > 64 * MIB &&
            strstr(line, " rw-p "))
            for (unsigned long word = 0; word < MIB; word++)
                ((unsigned long *)start)[word] = word * 0x9e3779b97f4a7c15 + 1;
    }
    keep(100, MIB);
}

int main(int argc, char **argv)
{
#define SHAPE(name)                                                                                \
    {                                                                                              \
#name, name                                                                                \
    }
    static const struct {
        const char *name;
        void (*act)(void);
    } shapes[] = {SHAPE(sizes),   SHAPE(leak),     SHAPE(burst),      SHAPE(stacks),
                  SHAPE(library), SHAPE(mapped),   SHAPE(fragmented), SHAPE(parent),
                  SHAPE(become),  SHAPE(deadlock), SHAPE(scribble),   SHAPE(threads),
                  SHAPE(usurp),   SHAPE(turncoat), SHAPE(sandbox),    SHAPE(share),
                  SHAPE(defector)};
    size_t index = 0;
    REQUIRE(argc > 1);
    while (strcmp(shapes[index].name, argv[1]) != 0)
        REQUIRE(++index < sizeof shapes / sizeof *shapes);
    argument = argv[2];
    block_cues();
    for (ready(); await_cue(); say("done"))
        shapes[index].act();
    return 0;
}
