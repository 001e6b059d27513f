#pragma once

#include "base/attributes.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/*
 * The one model of a profile, recorded or read from a file. Each table holds an entry once, and
 * an id is an index into its table. Strings are interned: within one profile, equal strings are
 * the same pointer, and none is NULL unless its comment says so. They hold any bytes.
 * Read the fields freely; change the tables only through the functions below.
 */

#define PROFILE_NONE UINT32_MAX
enum {
    PROFILE_MAX_VALUES = 8
};

#define FRAME_TRUNCATED "[truncated]"
#define FRAME_UNSAMPLED "[unsampled]"
#define FRAME_JIT "[jit]"
#define FRAME_UNKNOWN "[unknown]"
#define FRAME_HIDDEN "[hidden]"
#define FRAME_BEFORE_CALL "[before syscall]"
#define FRAME_HEAP_HOOKS "[heap hooks]"

#define LABEL_PID "pid"
#define LABEL_PROCESS "process"
#define LABEL_THREAD "thread"
#define LABEL_STATE "state"   // Without brackets: `running`, `sleep: futex`.
#define LABEL_ONE_IN "one_in" // Heap: one in about this many of the blocks was sampled.

enum profile_kind {
    PROFILE_CPU,
    PROFILE_WALL,
    PROFILE_HEAP,
    PROFILE_OTHER, // Folded stacks, or a pprof file of another kind.
};

/** The order of the values in CPU and wall profiles, and in heap profiles. */
enum {
    VALUE_SAMPLES,
    VALUE_TIME
};
enum {
    VALUE_ALLOC_OBJECTS,
    VALUE_ALLOC_SPACE,
    VALUE_INUSE_OBJECTS,
    VALUE_INUSE_SPACE
};

struct value_type {
    const char *name, *unit;
};

struct profile_mapping {
    const char *path; // FRAME_JIT for JIT code.
    const char *build_id;
    uint64_t start, end, file_offset;
    // While recording, where the names are. The profile holds a reference. Not part of identity,
    // except that mappings without a build id stay apart when these differ.
    struct image *image;
    struct jit_table *jit;
};

struct profile_function {
    const char *name;        // As shown. `libfoo.so+0x1a2b0` when the code has no name.
    const char *system_name; // The linkage name or the runtime's own; empty if it has none.
    const char *file;
};

struct profile_line {
    uint32_t function;
    uint32_t line; // 0 if unknown.
};

enum location_kind {
    LOCATION_NATIVE,
    LOCATION_JIT,
    LOCATION_MARK, // Not code: FRAME_TRUNCATED and the like.
};

struct profile_location {
    enum location_kind kind;
    uint32_t mapping; // Or PROFILE_NONE.
    uint64_t address; // Less the mapping's start, plus its file offset, it is a file offset.
    // Innermost first: all but the last were inlined. None until the location is named.
    uint32_t line_count;
    const struct profile_line *line;
};

struct profile_stack {
    uint32_t depth;
    const uint32_t *location; // Leaf first.
};

struct profile_label {
    const char *key, *value;
};

struct profile_labels {
    uint32_t count;
    const struct profile_label *label; // Sorted by key.
};

struct profile_sample {
    uint32_t stack, labels;
    int64_t value[]; // `value_count` of them.
};

/** A point on one line of a heap profile's plot of growth. */
struct profile_point {
    const char *series; // The line's name, such as `resident` or a stack.
    int64_t time;       // Since `start_time`.
    int64_t bytes;
    uint32_t
        stack; // While `series` is empty, the stack that `timeline_name_stacks` calls it after.
};

struct profile {
    enum profile_kind kind;
    unsigned value_count, default_value;
    struct value_type value_type[PROFILE_MAX_VALUES];
    struct value_type period_type;
    int64_t period;           // CPU and wall: the time that one count of folded output stands for.
    int64_t start_time;       // Since the epoch; 0 if unknown.
    int64_t duration;         // A heap snapshot was taken at `start_time + duration`.
    const char *recording_id; // The same in all snapshots of one recording; may be empty.
    bool spans_processes;     // Stacks are shown under a root frame for their process.
    GPtrArray *comments;      // Interned lines, such as the summary of the run.
    GArray *timeline;         // Of struct profile_point, each series in order of time.

    GPtrArray *mappings, *functions, *locations, *stacks, *label_sets, *samples;
    struct profile_index *index;
};

/** Creates an empty profile with the value types of `kind`; PROFILE_OTHER has `samples/count`. */
struct profile *profile_create(enum profile_kind kind);

/** Creates an empty profile that is described as `model` is: all but the tables is copied. */
struct profile *profile_create_like(const struct profile *model);

/** Accepts NULL. */
void profile_destroy(struct profile *profile);
DEFINE_GUARD(profile, profile_destroy)

/** True if the two have the same value types, in the same order. */
bool profile_has_values_of(const struct profile *profile, const struct profile *model);

const char *profile_intern(struct profile *profile, const char *text);

/** Appends a line to `comments`. */
void profile_add_comment(struct profile *profile, const char *line);

/** Appends to `timeline`, which pprof files keep and `html` plots. Up to 8 series read well. */
void profile_add_point(struct profile *profile, struct profile_point point);

/* Each returns the id of an equal entry, adding a copy if there is none. NULL strings are empty. */
uint32_t profile_add_mapping(struct profile *profile, const struct profile_mapping *mapping);
uint32_t profile_add_function(struct profile *profile, const struct profile_function *function);
uint32_t profile_add_location(struct profile *profile, const struct profile_location *location);
uint32_t profile_add_stack(struct profile *profile, const uint32_t *locations, uint32_t depth);
uint32_t profile_add_labels(struct profile *profile, const struct profile_label *labels,
                            uint32_t count);

/** Returns the id of a label set with one more label. */
uint32_t profile_extend_labels(struct profile *profile, uint32_t labels,
                               struct profile_label label);

/** Returns the id of a label set without the label `key`. */
uint32_t profile_reduce_labels(struct profile *profile, uint32_t labels, const char *key);

/** Returns the location of a frame that is only a name, such as FRAME_TRUNCATED. */
uint32_t profile_add_mark(struct profile *profile, const char *name);

/** Adds `values`, which may be negative, to the sample with this stack and these labels. */
void profile_add_sample(struct profile *profile, uint32_t stack, uint32_t labels,
                        const int64_t *values);

/** Gives a location its names, in place of those it had. It is still found as it was added. */
void profile_name_location(struct profile *profile, uint32_t location,
                           const struct profile_line *lines, uint32_t count);

/** Returns the value of the label `key`, or NULL. */
const char *profile_label_value(const struct profile *profile, uint32_t labels, const char *key);

/** Returns the sum of one value over all samples. */
int64_t profile_total(const struct profile *profile, unsigned value);

/** The same without signs. Readers keep it within PROFILE_MAX_MAGNITUDE, so no sum overflows. */
double profile_magnitude(const struct profile *profile, unsigned value);
#define PROFILE_MAX_MAGNITUDE 4e18

#define PROFILE_ACCESSOR(type, table)                                                              \
    static inline const struct type *type##_at(const struct profile *profile, uint32_t id)         \
    {                                                                                              \
        return profile->table->pdata[id];                                                          \
    }
PROFILE_ACCESSOR(profile_mapping, mappings)
PROFILE_ACCESSOR(profile_function, functions)
PROFILE_ACCESSOR(profile_location, locations)
PROFILE_ACCESSOR(profile_stack, stacks)
PROFILE_ACCESSOR(profile_labels, label_sets)
PROFILE_ACCESSOR(profile_sample, samples)
#undef PROFILE_ACCESSOR
