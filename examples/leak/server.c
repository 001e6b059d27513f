/* A stand-in for a service that leaks: see README.md beside it. `server --fixed` has the cure. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#define SEPARATE __attribute__((noipa))

enum {
    PAGES = 2000,
    PAGE_SIZE = 4096
};

struct request {
    char *token;
    unsigned page;
};

static bool fixed;
static char *cache[PAGES];
static volatile size_t bytes_sent;

SEPARATE static struct request parse_request(unsigned number)
{
    struct request request = {malloc(256), number % PAGES};
    snprintf(request.token, 256, "%s-%u", number % 10 ? "valid" : "expired", number);
    return request;
}

/** Fills up within the first seconds, and then stays as it is. */
SEPARATE static const char *load_page(unsigned page)
{
    if (!cache[page])
        cache[page] = memset(malloc(PAGE_SIZE), 'x', PAGE_SIZE);
    return cache[page];
}

/** Allocates far more than anything else, and frees all of it. */
SEPARATE static void send_reply(const char *page)
{
    char *volatile reply = malloc(4 * PAGE_SIZE);
    memcpy(reply, page, PAGE_SIZE);
    bytes_sent += PAGE_SIZE;
    free(reply);
}

SEPARATE static void handle_request(unsigned number)
{
    struct request request = parse_request(number);
    if (strncmp(request.token, "expired", 7) == 0) {
        if (fixed)
            free(request.token);
        return;
    }
    send_reply(load_page(request.page));
    free(request.token);
}

int main(int argc, char **argv)
{
    fixed = argc > 1 && strcmp(argv[1], "--fixed") == 0;
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0); // As `sampler allow` would.
    puts("ready");
    fflush(stdout);
    for (unsigned number = 0;; number++) {
        handle_request(number);
        if (number % 10 == 0)
            usleep(3000);
    }
}
