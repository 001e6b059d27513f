#include "cli/serve_route.h"

#include "base/clock.h"

#include <microhttpd.h>
#include <string.h>

#define USUAL_DURATION (30 * SECOND) // As Go's.

static const struct {
    const char *path;
    struct route route;
} ENDPOINTS[] = {
    {"/debug/pprof/profile", {.mode = PROFILE_CPU}},
    {"/debug/pprof/wall", {.mode = PROFILE_WALL}},
    {"/debug/fgprof", {.mode = PROFILE_WALL}}, // Where collectors look for a wall profile.
    {"/debug/pprof/heap", {.mode = PROFILE_HEAP}},
    {"/debug/pprof/allocs", {.mode = PROFILE_HEAP, .shows_allocations = true}},
};

#define INDEX                                                                                      \
    "/debug/pprof/profile?seconds=N  CPU time\n"                                                   \
    "/debug/pprof/wall?seconds=N     time of every thread, running or waiting\n"                   \
    "/debug/pprof/heap?seconds=N     memory allocated meanwhile, and still in use\n"               \
    "/debug/pprof/allocs?seconds=N   the same, showing all that was allocated\n"                   \
    "With `sampler serve --heap`, the last two need no seconds and count from the server's start."

PRINTF_LIKE(2, 3) static struct route say(unsigned status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct route route = {status, g_strdup_vprintf(format, arguments)};
    va_end(arguments);
    return route;
}

static const char *header(struct MHD_Connection *connection, const char *name)
{
    return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

static const char *parameter(struct MHD_Connection *connection, const char *name)
{
    return MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, name);
}

/** A web page can send requests to loopback, and read the answers if its own name leads there. */
static struct route check_sender(struct MHD_Connection *connection)
{
    const char *host = header(connection, MHD_HTTP_HEADER_HOST);
    const char *site = header(connection, "Sec-Fetch-Site");
    if (host && !host_is_loopback(host))
        return say(MHD_HTTP_FORBIDDEN, "without a token, the host in the URL must be localhost, "
                                       "127.0.0.1 or [::1]; for other names, use --token-file");
    if (header(connection, MHD_HTTP_HEADER_ORIGIN) || (site && strcmp(site, "none") != 0))
        return say(MHD_HTTP_FORBIDDEN, "a web page may not ask for profiles; type the URL, or use "
                                       "curl or `go tool pprof`");
    return (struct route){0};
}

static struct route add_duration(const struct http_options *options,
                                 struct MHD_Connection *connection, struct route route)
{
    const char *seconds = parameter(connection, "seconds"), *debug = parameter(connection, "debug");
    if (debug && strcmp(debug, "0") != 0)
        return say(MHD_HTTP_BAD_REQUEST, "there is no text form: leave out `debug`, and pass the "
                                         "answer to `sampler report -`");
    double number = 0, most = (double)options->longest / SECOND;
    if (seconds && !(quantity_parse_number(seconds, &number) && number >= 0.1 && number <= most))
        return say(MHD_HTTP_BAD_REQUEST,
                   "`seconds` must be a number from 0.1 to %.10g; --max-seconds sets the limit",
                   most);
    if (!seconds && route.mode == PROFILE_HEAP && !options->keep_heap)
        return say(MHD_HTTP_BAD_REQUEST,
                   "the heap is not being sampled: add ?seconds=N for what is allocated in that "
                   "time, or start `sampler serve` with --heap");
    if (seconds)
        route.duration = (int64_t)(number * SECOND);
    else if (route.mode != PROFILE_HEAP)
        route.duration = MIN(USUAL_DURATION, options->longest);
    return route;
}

struct route route_request(const struct http_options *options, struct MHD_Connection *connection,
                           const char *method, const char *path, unsigned open_requests)
{
    if (options->token &&
        !token_admits(options->token, header(connection, MHD_HTTP_HEADER_AUTHORIZATION)))
        return say(MHD_HTTP_UNAUTHORIZED, "send the content of the server's --token-file as "
                                          "`Authorization: Bearer TOKEN`");
    struct route refusal = options->token ? (struct route){0} : check_sender(connection);
    if (refusal.text)
        return refusal;
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0)
        return say(MHD_HTTP_METHOD_NOT_ALLOWED, "only GET is answered");
    if (g_strv_contains((const char *[]){"/", "/debug/pprof", "/debug/pprof/", NULL}, path))
        return say(MHD_HTTP_OK, INDEX);
    for (size_t index = 0; index < G_N_ELEMENTS(ENDPOINTS); index++) {
        if (strcmp(path, ENDPOINTS[index].path) != 0)
            continue;
        if (open_requests >= options->most_requests)
            return say(MHD_HTTP_TOO_MANY_REQUESTS,
                       "%u requests are open already: try again, or raise --max-requests",
                       open_requests);
        return add_duration(options, connection, ENDPOINTS[index].route);
    }
    return say(MHD_HTTP_NOT_FOUND, "there is no such profile; these there are:\n" INDEX);
}
