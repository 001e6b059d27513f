/*
 * `canary busy|sleep|fiber|small|pause`: one thread, so that every injected call goes through it.
 * It dies as soon as its state changes. It answers SIGUSR1 with `done` once it has gone round
 * again.
 */
#include "cue.h"

#include <limits.h>
#include <poll.h>
#include <sys/mman.h>
#include <ucontext.h>

static volatile sig_atomic_t cued, ending;

static void note(int number)
{
    *(number == SIGUSR1 ? &cued : &ending) = true;
}

#if defined(__x86_64__)
/** Fills the red zone, the vector and x87 registers and the flags, spins, and checks them. */
bool spin_with_canaries(unsigned long rounds, bool has_avx);
__asm__("spin_with_canaries:\n"
        "    .cfi_startproc\n"
        "    movabs $0x0123456789abcdef, %rax\n"
        "    .irp n, 1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16\n"
        "    mov %rax, -8*\\n(%rsp)\n"
        "    .endr\n"
        "    .irp reg, rdx, r8, r9, r10, r11\n"
        "    mov %rax, %\\reg\n"
        "    .endr\n"
        "    fildq -8(%rsp)\n"
        "    .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
        "    movups -32(%rsp), %xmm\\n\n"
        "    test %sil, %sil\n"
        "    jz 1f\n"
        "    vmovups -32(%rsp), %ymm\\n\n"
        "1:\n"
        "    .endr\n"
        "    mov %rdi, %rcx\n"
        "    stc\n"
        "2:  dec %rcx\n"
        "    jnz 2b\n"
        "    jnc 9f\n"
        "    .irp n, 1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16\n"
        "    cmp %rax, -8*\\n(%rsp)\n"
        "    jne 9f\n"
        "    .endr\n"
        "    .irp reg, rdx, r8, r9, r10, r11\n"
        "    cmp %rax, %\\reg\n"
        "    jne 9f\n"
        "    .endr\n"
        "    .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
        "    movups %xmm\\n, -32(%rsp)\n"
        "    test %sil, %sil\n"
        "    jz 1f\n"
        "    vmovups %ymm\\n, -32(%rsp)\n"
        "1:  cmp %rax, -24(%rsp)\n"
        "    jne 9f\n"
        "    cmp %rax, -8(%rsp)\n"
        "    jne 9f\n"
        "    .endr\n"
        "    fistpq -8(%rsp)\n"
        "    cmp %rax, -8(%rsp)\n"
        "9:  sete %al\n"
        "    ret\n"
        "    .cfi_endproc\n");
#define SPIN(rounds) spin_with_canaries(rounds, __builtin_cpu_supports("avx"))
#elif defined(__aarch64__)
#include <sys/auxv.h>

/** Fills the scratch, vector and predicate registers and the flags, spins, and checks them. */
bool spin_with_canaries(unsigned long rounds, unsigned long has_sve);
#define EVERY_VECTOR "    .irp n, 0,1,2,3,4,5,6,7,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
__asm__(".arch_extension sve\n"
        "spin_with_canaries:\n"
        "    .cfi_startproc\n"
        "    .irp n, 3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18\n"
        "    mov x\\n, #0x100 + \\n\n"
        "    .endr\n" EVERY_VECTOR "    dup v\\n\\().2d, x3\n"
        "    cbz x1, 1f\n"
        "    dup z\\n\\().d, x3\n"
        "    ptrue p1.d\n"
        "1:\n"
        "    .endr\n"
        "    cmp x0, x0\n"
        "2:  sub x0, x0, #1\n"
        "    cbnz x0, 2b\n"
        "    b.ne 9f\n"
        "    .irp n, 3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18\n"
        "    cmp x\\n, #0x100 + \\n\n"
        "    b.ne 9f\n"
        "    .endr\n" EVERY_VECTOR "    mov x2, v\\n\\().d[1]\n"
        "    cbz x1, 1f\n"
        "    andv d\\n, p1, z\\n\\().d\n"
        "    fmov x2, d\\n\n"
        "1:  cmp x2, x3\n"
        "    b.ne 9f\n"
        "    .endr\n"
        "9:  cset w0, eq\n"
        "    ret\n"
        "    .cfi_endproc\n");
#define SPIN(rounds) spin_with_canaries(rounds, getauxval(AT_HWCAP) & HWCAP_SVE)
#endif

FRAME static void allocate_and_check(void)
{
    char *block = memset(escape(malloc(3000)), 7, 3000);
    block = escape(realloc(block, 5000));
    REQUIRE(block[2999] == 7);
    free(block);
}

static void spin(void)
{
    REQUIRE(SPIN(200000));
}

/**
 * At a stop the kernel stores the time left, whose nanoseconds here land on the request's seconds.
 * A sleep that keeps its deadline never reads those again. One that begins anew lasts for years.
 */
static void sleep_exactly(void)
{
    const int64_t length = 400000000;
    int64_t began = now(), word[] = {0, 0, length};
    if (nanosleep((const struct timespec *)&word[1], (struct timespec *)&word[0]) == 0) {
        printf("slept %ld ms\n", (long)((now() - began) / 1000000));
        fflush(stdout);
        REQUIRE(now() - began >= length);
    } else {
        REQUIRE(cued || ending);
        REQUIRE(word[0] == 0 && now() - began + word[1] >= length);
    }
    errno = ENOTTY;
}

/** A handler that ran without ending the wait would leave it waiting for ever. */
static void await_handler(void)
{
    if (!cued && !ending)
        pause();
    errno = ENOTTY;
}

static void (*step)(void) = spin;

FRAME static void go_round(void)
{
    sigset_t mask, expected;
    sigemptyset(&mask);
    sigemptyset(&expected);
    sigaddset(&expected, SIGUSR2);
    pthread_sigmask(SIG_SETMASK, &expected, NULL);
    for (ready(); !ending;) {
        bool was_cued = cued;
        errno = ENOTTY;
        step();
        allocate_and_check();
        REQUIRE(errno == ENOTTY);
        pthread_sigmask(SIG_SETMASK, NULL, &mask);
        REQUIRE(memcmp(&mask, &expected, sizeof(uint64_t)) == 0);
        if (was_cued) {
            cued = false;
            say("done");
        }
    }
    exit(0);
}

/** With a hole on both sides, and little room. */
static void run_on_fiber(void)
{
    const size_t size = 16384, hole = 65536;
    char *area = mmap(NULL, size + 2 * hole, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(mprotect(area + hole, size, PROT_READ | PROT_WRITE) == 0);
    static ucontext_t fiber;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = area + hole, .ss_size = size};
    makecontext(&fiber, go_round, 0);
    setcontext(&fiber);
}

static void *thread_body(void *unused)
{
    go_round();
    return unused;
}

static void run_on_small_stack(void)
{
    pthread_attr_t small;
    pthread_t thread;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, PTHREAD_STACK_MIN + 8192);
    REQUIRE(pthread_create(&thread, &small, thread_body, NULL) == 0);
    pthread_exit(NULL);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    struct sigaction action = {.sa_handler = note};
    sigaction(SIGUSR1, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    if (strcmp(argv[1], "sleep") == 0)
        step = sleep_exactly;
    if (strcmp(argv[1], "pause") == 0)
        step = await_handler;
    if (strcmp(argv[1], "fiber") == 0)
        run_on_fiber();
    if (strcmp(argv[1], "small") == 0)
        run_on_small_stack();
    go_round();
}
