#pragma once

/** Calls `release(&variable)` when the variable leaves its scope. */
#define SCOPED(release) __attribute__((cleanup(release)))

#define MUST_CHECK __attribute__((warn_unused_result))
#define PRINTF_LIKE(format_index, first_argument)                                                  \
    __attribute__((format(printf, format_index, first_argument)))

/** Defines `type##_guard`, so that `SCOPED(type##_guard) struct type *x` calls `destroy(x)`. */
#define DEFINE_GUARD(type, destroy)                                                                \
    static inline void type##_guard(struct type **owned)                                           \
    {                                                                                              \
        destroy(*owned);                                                                           \
    }
