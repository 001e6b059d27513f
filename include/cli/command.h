#pragma once

#include <argp.h>

enum exit_status {
    STATUS_DONE = 0,
    STATUS_FAILED = 1,
    STATUS_RULE_FAILED = 3,
    STATUS_USAGE = 64,
};

struct command {
    const char *name;
    const char *arguments; // As the overview shows them.
    const char *job;       // One line.
    int rank;              // Its place in the overview.
    /** `argv[0]` is `sampler NAME`, for argp's messages. Returns the exit status. */
    int (*run)(int argc, char **argv);
};

/** Makes a command known to `main`. A build has the commands whose files it links. */
#define REGISTER_COMMAND(name)                                                                     \
    __attribute__((                                                                                \
        used, section("sampler_commands"))) static const struct command *const registered_##name = \
        &(name)
