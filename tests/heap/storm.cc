/*
 * Everything at once that hooking could break. It dies as soon as a result is wrong, and answers
 * SIGUSR1 with `done` once every thread has gone round again.
 */
#include "cue.h"

#include <atomic>
#include <dlfcn.h>
#include <new>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>

static std::atomic<long> signals_handled, handler_calls, caught_in_prologue;
static std::atomic<bool> timer_is_set;
static const long slowness = getenv("SAMPLER_SLOWDOWN") ? 100 : 1;
static volatile size_t too_much = size_t{1} << 60;

static void rest(long microseconds)
{
    struct timespec time = {0, 1000 * microseconds};
    nanosleep(&time, NULL);
}

static void allocate_and_check()
{
    static thread_local unsigned char *blocks[64];
    static thread_local unsigned seed = 1;
    for (int call = 0; call < 200; call++) {
        unsigned index = rand_r(&seed) % 64, size = 1 + rand_r(&seed) % 2000;
        REQUIRE(!blocks[index] || blocks[index][0] == index);
        if (size % 3 || !blocks[index]) {
            free(blocks[index]);
            blocks[index] = (unsigned char *)(size % 2 ? malloc(size) : calloc(size, 1));
            REQUIRE(size % 2 || blocks[index][size - 1] == 0);
            blocks[index][0] = index;
        } else {
            blocks[index] = (unsigned char *)realloc(blocks[index], size);
        }
    }
}

static void fork_and_wait()
{
    // tcmalloc does not take its locks around a fork, so a child may find one held for good.
    static const bool child_may_allocate = !dlsym(RTLD_DEFAULT, "tc_malloc");
    pid_t child = fork();
    if (child == 0) {
        if (child_may_allocate)
            allocate_and_check();
        _exit(42);
    }
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && status == 42 << 8);
    rest(2000);
}

static void load_and_unload()
{
    void *library = dlopen("libz.so.1", RTLD_NOW);
    REQUIRE(library && dlclose(library) == 0);
    rest(1000);
}

static void start_and_join()
{
    void *result;
    pthread_join(start_thread([](void *) { return escape(strdup("thread")); }, NULL), &result);
    REQUIRE(strcmp((char *)result, "thread") == 0);
    free(result);
}

static void signal_self()
{
    long before = signals_handled;
    for (int count = 0; count < 20; count++)
        REQUIRE(pthread_sigqueue(pthread_self(), SIGRTMIN, sigval{}) == 0);
    REQUIRE(signals_handled == before + 20);
}

static void run_out_of_memory()
{
    long before = handler_calls;
    try {
        escape(operator new(too_much));
        REQUIRE(false);
    } catch (const std::bad_alloc &) {
        REQUIRE(handler_calls == before + 1);
    }
    delete[](char *) escape(new char[100]);
}

/** Lingers when it finds its thread inside the bytes that a hook replaces. */
static void on_timer(int, siginfo_t *, void *context)
{
#if defined(__x86_64__)
    uintptr_t pc = ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
#else
    uintptr_t pc = ((ucontext_t *)context)->uc_mcontext.pc;
#endif
    static const uintptr_t entries[] = {(uintptr_t)malloc, (uintptr_t)calloc, (uintptr_t)free};
    static int64_t rested_at;
    timer_is_set = false;
    for (uintptr_t entry : entries) {
        if (pc - entry - 1 < 4 && now() - rested_at > 20000 * slowness) {
            int errnum = errno;
            caught_in_prologue++;
            rest(3000);
            rested_at = now();
            errno = errnum;
        }
    }
}

static void live_in_prologues()
{
    static timer_t timer;
    static bool started;
    if (!started) {
        struct sigevent event = {};
        event.sigev_notify = SIGEV_THREAD_ID;
        event.sigev_signo = SIGALRM;
        event._sigev_un._tid = gettid();
        REQUIRE(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
        started = true;
    }
    for (int call = 0; call < 10000; call++) {
        // With a periodic timer, a thread whose signals a tracer slows would never leave the
        // handler.
        if (!timer_is_set) {
            struct itimerspec soon = {{}, {0, 30000 * slowness}};
            timer_is_set = true;
            REQUIRE(timer_settime(timer, 0, &soon, NULL) == 0);
        }
        free(escape(malloc(8)));
        free(escape(calloc(1, 8)));
        free(escape(NULL));
    }
}

static struct worker {
    void (*act)();
    long rest_microseconds;
    std::atomic<long> rounds;
} workers[] = {{allocate_and_check, 100, {}}, {allocate_and_check, 100, {}},
               {fork_and_wait, 100, {}},      {load_and_unload, 100, {}},
               {start_and_join, 200, {}},     {signal_self, 200, {}},
               {run_out_of_memory, 200, {}},  {live_in_prologues, 0, {}}};

static void *work(void *data)
{
    for (worker *self = (worker *)data;; self->rounds++) {
        self->act();
        if (self->rest_microseconds)
            rest(self->rest_microseconds);
    }
}

static void await_progress()
{
    for (worker &each : workers) {
        for (long before = each.rounds; each.rounds == before;)
            rest(200);
    }
}

int main()
{
    prctl(PR_SET_PDEATHSIG, SIGKILL); // Under `run`, the test ends only the sampler.
    block_cues();
    signal(SIGRTMIN, [](int) { signals_handled++; });
    struct sigaction timer = {};
    timer.sa_sigaction = on_timer;
    timer.sa_flags = SA_SIGINFO | SA_RESTART;
    sigaction(SIGALRM, &timer, NULL);
    std::set_new_handler([] {
        handler_calls++;
        throw std::bad_alloc();
    });
    for (worker &each : workers)
        start_thread(work, &each);
    await_progress();
    for (ready(); await_cue(); say("done"))
        await_progress();
    await_progress();
    printf("caught in a prologue %ld times\n", caught_in_prologue.load());
    fflush(stdout);
    _exit(0);
}
