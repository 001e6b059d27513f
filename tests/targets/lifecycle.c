/* Threads and processes that come, go and get stuck, in the way that argv[1] names. */
#include "target.h"

#include <linux/sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static char **arguments;

/** Spins until it has been stopped a few times. */
FRAME static void await_sampler(void)
{
    struct rusage before, usage;
    getrusage(RUSAGE_THREAD, &before);
    do {
        BURN(10000);
        getrusage(RUSAGE_THREAD, &usage);
    } while (usage.ru_nvcsw < before.ru_nvcsw + 5);
}

FRAME static void *keep_busy(void *unused)
{
    BURN(UINT64_MAX);
    return unused;
}

/** Copying the page tables takes long enough to be interrupted; then the vfork wait begins. */
FRAME static void *get_stuck(void *unused)
{
    size_t size = (size_t)512 << 20;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(memory != MAP_FAILED && madvise(memory, size, MADV_NOHUGEPAGE) == 0);
    memset(memory, 1, size);
    ready();
    await_sampler();
    if (syscall(SYS_clone, CLONE_VFORK | SIGCHLD, 0, 0, 0, 0) == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dprintf(STDOUT_FILENO, "child %d\n", getpid());
        pause();
    }
    dprintf(STDOUT_FILENO, "unstuck\n");
    pause();
    return unused;
}

static void stuck(void)
{
    start_thread(get_stuck, NULL);
    keep_busy(NULL);
}

FRAME static void *exec_again(void *unused)
{
    int left = atoi(arguments[2]);
    if (left == 0)
        exit(0);
    char number[16];
    snprintf(number, sizeof number, "%d", left - 1);
    BURN((uint64_t)(100000 + now() % 1000 * 500));
    const char *way = strcmp(arguments[1], "exec-storm") == 0 ? "exec-chain" : arguments[1];
    execl(arguments[0], arguments[0], way, number, NULL);
    REQUIRE(false);
    return unused;
}

static void exec_chain(void)
{
    start_thread(keep_busy, NULL);
    start_thread(exec_again, NULL);
    keep_busy(NULL);
}

static void exec_storm(void)
{
    ready();
    await_sampler();
    exec_chain();
}

/** Like `exec_chain`, but the last program stays. */
static void exec_then_work(void)
{
    if (atoi(arguments[2]) > 0)
        exec_chain();
    ready();
    await_sampler();
}

static void crashes(void)
{
    size_t size = (size_t)64 << 20;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(memory != MAP_FAILED);
    memset(memory, 1, size);
    abort();
}

static void crashes_when_sampled(void)
{
    ready();
    await_sampler();
    crashes();
}

static void exec_once(void)
{
    ready();
    for (int round = 0; round < 6; round++) // On a busy machine, most stops give no sample.
        await_sampler();
    execv(arguments[2], arguments + 2);
}

static void leaderless(void)
{
    start_thread(keep_busy, NULL);
    ready();
    syscall(SYS_exit, 0);
}

static void leader_leaves(void)
{
    start_thread(keep_busy, NULL);
    ready();
    await_sampler();
    syscall(SYS_exit, 0);
}

FRAME static void *born_late(void *unused)
{
    prctl(PR_SET_NAME, "a;b) \n\033[1m\xff 7");
    BURN(UINT64_MAX);
    return unused;
}

static void late_thread(void)
{
    ready();
    await_sampler();
    pthread_join(start_thread(born_late, NULL), NULL);
}

static void exits(void)
{
    ready();
    for (int round = 0; round < 10; round++)
        await_sampler();
    exit(7);
}

static bool is_traced(void)
{
    char status[4096] = "";
    FILE *file = fopen("/proc/self/status", "r");
    REQUIRE(file && fread(status, 1, sizeof status - 1, file) > 0);
    fclose(file);
    return !strstr(status, "\nTracerPid:\t0\n");
}

static void turns_private(void)
{
    ready();
    await_sampler();
    prctl(PR_SET_DUMPABLE, 0);
    while (is_traced()) { // A stop that was granted before may still be on its way.
    }
    keep_busy(NULL);
}

static void idle_parent(void)
{
    if (fork() == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        prctl(PR_SET_NAME, "worker");
        BURN(50000000);
        ready();
        keep_busy(NULL);
    }
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
    wait(NULL);
}

/** Runs a program under the PID in argv[2]. It needs a PID namespace of its own. */
static void with_pid(void)
{
    pid_t wanted = atoi(arguments[2]);
    struct clone_args clone = {
        .exit_signal = SIGCHLD, .set_tid = (uintptr_t)&wanted, .set_tid_size = 1};
    long child = syscall(SYS_clone3, &clone, sizeof clone);
    REQUIRE(child >= 0);
    if (child == 0)
        execv(arguments[3], arguments + 3);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*act)(void);
    } ways[] = {{"stuck", stuck},
                {"exec-storm", exec_storm},
                {"exec-chain", exec_chain},
                {"exec-then-work", exec_then_work},
                {"crashes", crashes},
                {"crashes-when-sampled", crashes_when_sampled},
                {"exec", exec_once},
                {"leaderless", leaderless},
                {"leader-leaves", leader_leaves},
                {"late-thread", late_thread},
                {"exits", exits},
                {"turns-private", turns_private},
                {"idle-parent", idle_parent},
                {"with-pid", with_pid}};
    arguments = argv;
    for (size_t index = 0; argc > 1 && index < sizeof ways / sizeof *ways; index++) {
        if (strcmp(argv[1], ways[index].name) == 0) {
            ways[index].act();
            return 0;
        }
    }
    return 2;
}
