#pragma once

#include "cli/output.h"
#include "cli/serve_access.h"
#include "cli/serve_desk.h"

/** Turns HTTP requests into orders at a desk, and their profiles into answers. */
struct http;

struct http_options {
    const struct token *token;   // Or NULL, on loopback.
    const struct output *output; // For its filters.
    bool keep_heap;
    int64_t longest; // The most that `seconds` may be.
    unsigned most_requests;
};

/** Takes over the listening socket. Borrows `desk`, and what `options` points to. */
MUST_CHECK struct http *http_start(int listener, struct desk *desk,
                                   const struct http_options *options, struct error *err);

/** Appends a struct pollfd for each thing to wait for. Returns when `http_work` is due, or NEVER.
 */
int64_t http_watch(struct http *http, GArray *sources);

/** Reads and writes what it can without waiting, and cancels the orders of clients that left. */
void http_work(struct http *http);

/** Call it after `desk_close`. Spends a moment on sending the last answers. */
void http_stop(struct http *http);
