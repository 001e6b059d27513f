/*
 * frames threads   One busy thread for each awkward kind of frame, each under its own name.
 * frames loop      One thread that passes through them all quickly, to be single-stepped.
 * frames asleep    Threads that sleep below frames which need the frame pointer.
 */
#include "target.h"

#include <alloca.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#define USE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

enum {
    SIGNAL_STACK_SIZE = 65536
};

static void (*volatile leaf)(void);
static volatile size_t variable_size = 1000;

FRAME static void spin(void)
{
    for (;;)
        BURN(1000);
}

FRAME static void pass(void)
{
    BURN(2);
}

FRAME static void doze(void)
{
    // Unlike `sleep`, this leaves no frame pointer on the stack.
    syscall(SYS_ppoll, NULL, 0, NULL, NULL, 0);
    NO_TAIL_CALL();
}

FRAME static void with_alloca(void)
{
    USE(alloca(variable_size));
    leaf();
    NO_TAIL_CALL();
}

FRAME static void realigned(void)
{
    _Alignas(256) char aligned[256];
    USE(aligned);
    leaf();
    NO_TAIL_CALL();
}

/** Both at once make the compiler describe the frame by DWARF expressions. */
FRAME static void realigned_alloca(void)
{
    _Alignas(256) char aligned[256];
    USE(aligned);
    USE(alloca(variable_size));
    leaf();
    NO_TAIL_CALL();
}

FRAME static void megabyte(void)
{
    char large[1 << 20];
    USE(large);
    leaf();
    NO_TAIL_CALL();
}

FRAME static void with_frame_pointer(void)
{
    USE(__builtin_frame_address(0));
    leaf();
    NO_TAIL_CALL();
}

FRAME static void recurse(int depth)
{
    if (depth > 1)
        recurse(depth - 1);
    else
        leaf();
    NO_TAIL_CALL();
}

FRAME static void deep(void)
{
    recurse(10000);
    NO_TAIL_CALL();
}

FRAME static void handler(int number)
{
    (void)number;
    leaf();
    NO_TAIL_CALL();
}

FRAME static void signalled(void)
{
    raise(SIGUSR1);
    NO_TAIL_CALL();
}

FRAME static void on_own_stack(void)
{
    static __thread stack_t stack = {.ss_size = SIGNAL_STACK_SIZE};
    if (!stack.ss_sp) {
        stack.ss_sp =
            mmap(NULL, stack.ss_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        REQUIRE(sigaltstack(&stack, NULL) == 0);
    }
    raise(SIGUSR2);
    NO_TAIL_CALL();
}

FRAME static void in_vdso(void)
{
    // Reading the time starts over if it takes long, so that single steps would never get out.
    do
        clock_getres(CLOCK_MONOTONIC, &(struct timespec){0});
    while (leaf == spin);
    leaf();
    NO_TAIL_CALL();
}

static const struct kind {
    const char *name;
    void (*body)(void);
} KINDS[] = {{"alloca", with_alloca},
             {"realigned", realigned},
             {"expression", realigned_alloca},
             {"megabyte", megabyte},
             {"frame-pointer", with_frame_pointer},
             {"signal", signalled},
             {"own-stack", on_own_stack},
             {"vdso", in_vdso},
             {"deep", deep}};

enum {
    KIND_COUNT = sizeof KINDS / sizeof *KINDS
};

static pthread_barrier_t started;

FRAME static void *thread_main(void *argument)
{
    const struct kind *kind = argument;
    prctl(PR_SET_NAME, kind->name);
    pthread_barrier_wait(&started);
    kind->body();
    return NULL;
}

FRAME static void pass_through_all(void)
{
    for (const struct kind *kind = KINDS; kind->body != deep; kind++)
        kind->body();
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler}, NULL);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    leaf = strcmp(argv[1], "loop") == 0 ? pass : strcmp(argv[1], "asleep") == 0 ? doze : spin;
    if (leaf == pass)
        ready();
    while (leaf == pass)
        pass_through_all();

    pthread_attr_t roomy;
    pthread_attr_init(&roomy);
    pthread_attr_setstacksize(&roomy, 2 << 20);
    pthread_barrier_init(&started, NULL, KIND_COUNT + 1);
    for (int index = 0; index < KIND_COUNT; index++)
        REQUIRE(pthread_create(&(pthread_t){0}, &roomy, thread_main, (void *)&KINDS[index]) == 0);
    pthread_barrier_wait(&started);
    ready();
    pause();
    return 0;
}
