#pragma once

#include "arch/call_stub.h"
#include "base/clock.h"
#include "target/maps.h"
#include "target/premises.h"
#include "target/timeouts.h"

/*
 * Makes a thread of the target run system calls or functions, while the others run on.
 *
 * The calls and the thread's registers go into a frame on its stack, and one register write sends
 * it to a stub that needs no tracer to finish. Signals wait meanwhile. If we are still there when
 * the stub is done, we put the thread back exactly as it was, so that the kernel itself decides
 * whether a waiting signal interrupts its system call.
 */

enum {
    INJECT_DATA_SIZE = 256
};

/** As an argument or result area of a step, the address in the target of `data + offset`. */
#define INJECT_DATA(offset) (UINT64_C(0xda7a000000000000) + (offset))

struct injection {
    struct call_plan plan;
    uint8_t data[INJECT_DATA_SIZE]; // Copied in before the calls, and back after them.
    int64_t duration;               // How long the thread was kept from its own work.
};

void injection_add(struct injection *injection, struct call_step step);

/** Who makes the calls. Like its tracer, it belongs to one thread made for the purpose. */
struct injector {
    struct process *process;
    struct tracer *tracer;
    struct timeouts *timeouts; // Goes with the tracer.
    struct hold *sole; // Instead of a tracer: the process's only thread, which a follower holds.
    int64_t patience;  // How long to look for a thread that suits.
    struct premises premises; // With a tracer. No call is made once they fail to hold.
    // Optional. Says whether the held thread may make the calls now.
    bool (*suits)(const struct hold *hold, void *context);
    void *context;
};

#define INJECT_PATIENCE (5 * SECOND)

/** Runs `job` on a thread made for it, with an injector for `process`, and returns its result. */
bool injector_run(struct process *process, bool (*job)(struct injector *injector, void *context),
                  void *context);

/**
 * Picks the thread that it disturbs least, and waits for the results. Calls that take too long
 * are a failure, and finish by themselves. Check `target/inject_guard.h` first.
 */
MUST_CHECK bool inject(const struct injector *injector, struct injection *injection,
                       struct error *err);

/**
 * After a long hold: takes a thread that has left a system call (see `arch_has_left_syscall`) back
 * into it, so that a signal that came meanwhile still ends the call. Only release it afterwards.
 */
void inject_reenter_syscall(struct hold *hold);

/** Releases a thread that the injector has held since `held_at`, with the time that its wait had
 * left. */
void injector_release(const struct injector *injector, struct hold *hold, int64_t held_at);

/* The parts of `inject`. */

/** Returns where the held thread has room for a frame now, or 0. */
uint64_t inject_find_room(const struct hold *hold, const struct maps *maps, bool calls_functions);

/** Makes the calls in the held thread, which is held again afterwards unless it has exited. */
MUST_CHECK bool inject_into(struct hold *hold, uint64_t frame, struct injection *injection,
                            struct error *err);

/** Only sends the held thread on its way to the calls, with its signal mask as it is. */
MUST_CHECK bool inject_commit(struct hold *hold, uint64_t frame, const struct injection *injection,
                              struct error *err);
