#pragma once

#include "target/process.h"

/** Copies of the code that a process generates, so that a batch of samples reads each once. */
struct code_cache;

struct code_cache *code_cache_create(void);

/** Accepts NULL. */
void code_cache_destroy(struct code_cache *cache);

/** Has each copy read again at its next use. One that can no longer be read stays as it is. */
void code_cache_expire(struct code_cache *cache);

/** Returns the bytes read before the first gap. */
size_t code_cache_read(struct code_cache *cache, struct process *process, uint64_t address,
                       void *buffer, size_t size);
