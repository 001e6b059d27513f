#pragma once

#include "heap/allocator.h"
#include "target/tracer.h"

/** Tells from its stack whether a thread is clear of the allocators' locks. */
struct bystander;

/** Both are borrowed. */
struct bystander *bystander_create(const struct allocator_set *set, struct address_space *space);

void bystander_destroy(struct bystander *bystander);
DEFINE_GUARD(bystander, bystander_destroy)

/** For `injector.suits`: its whole stack is outside the allocators, the loader and `fork`. */
bool bystander_suits(const struct hold *hold, void *bystander);

/** Returns a thread that sleeps on a lock inside an allocator, or 0. Stops none. */
pid_t bystander_find_stuck(struct bystander *bystander);
