#pragma once

#include "cli/serve_http.h"

struct MHD_Connection;

/** What a request is to get: a profile if `text` is NULL, and else that text at once. */
struct route {
    unsigned status;
    char *text; // To g_free.
    enum profile_kind mode;
    int64_t duration;
    bool shows_allocations; // Rather than what is in use.
};

/** Checks who asks and for what, while `open_requests` others wait for their profiles. */
struct route route_request(const struct http_options *options, struct MHD_Connection *connection,
                           const char *method, const char *path, unsigned open_requests);
