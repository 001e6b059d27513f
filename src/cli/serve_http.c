#include "cli/serve_http.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/warning.h"
#include "cli/serve_route.h"
#include "formats/pprof.h"

#include <errno.h>
#include <microhttpd.h>
#include <stdlib.h>
#include <string.h>

#define LAST_ANSWERS_TIME (2 * SECOND)
enum {
    MOST_CONNECTIONS = 256,
    IDLE_SECONDS = 15, // A connection that waits for its profile is not idle.
};

struct http {
    struct http_options options;
    struct desk *desk; // NULL once it has closed.
    struct MHD_Daemon *daemon;
    GSList *waiting; // The requests whose connections are suspended.
    unsigned unsent; // Those, and the ones whose answers are on their way.
    bool has_resumed;
};

/** A request for a profile. */
struct request {
    struct order order; // First, so that an order leads to its request.
    struct http *http;
    struct MHD_Connection *connection;
    bool shows_allocations;
    unsigned status;
    struct MHD_Response *response; // NULL if the client has left.
};

static struct MHD_Response *create_response(const char *type, void *body, size_t size)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(size, body, MHD_RESPMEM_MUST_FREE);
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    return response;
}

static struct MHD_Response *text_response(unsigned status, const char *text)
{
    char *body = g_strconcat(text, "\n", NULL);
    struct MHD_Response *response =
        create_response("text/plain; charset=utf-8", body, strlen(body));
    // `go tool pprof` shows the text of an error only with this.
    MHD_add_response_header(response, "X-Go-Pprof", "1");
    if (status == MHD_HTTP_UNAUTHORIZED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, MHD_HTTP_METHOD_GET);
    return response;
}

static struct MHD_Response *error_response(unsigned status, const struct error *err)
{
    g_autofree char *text =
        g_strconcat(err->cause, err->errnum ? ": " : "", err->errnum ? strerror(err->errnum) : "",
                    *err->remedy ? "; " : "", err->remedy, NULL);
    g_autofree char *printable = text_printable(text);
    warning_add("a request failed: %s", printable);
    return text_response(status, printable);
}

static struct MHD_Response *profile_response(const struct request *request,
                                             const struct profile *profile, struct error *err)
{
    SCOPED(selection_clear) struct selection selection = {0};
    if (!output_select(request->http->options.output, profile, &selection, err))
        return NULL;
    struct profile shown = *selection.measure.profile;
    if (request->shows_allocations)
        shown.default_value = VALUE_ALLOC_SPACE;
    char *body = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&body, &size);
    if (stream)
        (request->order.duration ? pprof_write : pprof_write_instant)(&shown, stream);
    if (!stream || (ferror(stream) | fclose(stream))) {
        fail(err, errno, NULL, "cannot write the profile");
        free(body);
        return NULL;
    }
    struct MHD_Response *response = create_response("application/octet-stream", body, size);
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_DISPOSITION,
                            "attachment; filename=\"profile.pb.gz\"");
    return response;
}

static void resume(struct request *request)
{
    request->http->waiting = g_slist_remove(request->http->waiting, request);
    request->http->has_resumed = true;
    MHD_resume_connection(request->connection);
}

static void deliver(struct order *order, const struct profile *profile, const struct error *err)
{
    struct request *request = (struct request *)order;
    struct error own;
    request->response = profile ? profile_response(request, profile, &own) : NULL;
    request->status = request->response ? MHD_HTTP_OK : MHD_HTTP_SERVICE_UNAVAILABLE;
    if (!request->response)
        request->response = error_response(request->status, profile ? &own : err);
    resume(request);
}

static enum MHD_Result answer_at_once(struct MHD_Connection *connection, unsigned status,
                                      const char *text)
{
    struct MHD_Response *response = text_response(status, text);
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

/** Called when the headers are in, and again when the connection is resumed. */
static enum MHD_Result on_request(void *data, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version G_GNUC_UNUSED,
                                  const char *upload G_GNUC_UNUSED,
                                  size_t *upload_size G_GNUC_UNUSED, void **context)
{
    struct http *http = data;
    struct request *request = *context;
    if (request)
        return request->response
                   ? MHD_queue_response(connection, request->status, request->response)
                   : MHD_NO;
    if (!http->desk)
        return answer_at_once(connection, MHD_HTTP_SERVICE_UNAVAILABLE, "the server is ending");
    // Answers that wait for a slow reader count too, since each holds a profile.
    struct route route = route_request(&http->options, connection, method, path, http->unsent);
    g_autofree char *text = route.text;
    if (text)
        return answer_at_once(connection, route.status, text);

    *context = request = g_new(struct request, 1);
    *request = (struct request){
        {route.mode, route.duration, deliver}, http, connection, route.shows_allocations};
    http->unsent++;
    http->waiting = g_slist_prepend(http->waiting, request);
    MHD_suspend_connection(connection);
    desk_order(http->desk, &request->order);
    return MHD_YES;
}

static void on_completed(void *data, struct MHD_Connection *connection G_GNUC_UNUSED,
                         void **context, enum MHD_RequestTerminationCode code G_GNUC_UNUSED)
{
    g_autofree struct request *request = g_steal_pointer(context);
    if (!request)
        return;
    ((struct http *)data)->unsent--;
    if (request->response)
        MHD_destroy_response(request->response);
}

struct http *http_start(int listener, struct desk *desk, const struct http_options *options,
                        struct error *err)
{
    struct http *http = g_new(struct http, 1);
    *http = (struct http){*options, desk};
    http->daemon = MHD_start_daemon(
        MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, on_request, http,
        MHD_OPTION_LISTEN_SOCKET, listener, MHD_OPTION_NOTIFY_COMPLETED, on_completed, http,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)MOST_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT,
        (unsigned)IDLE_SECONDS, MHD_OPTION_END);
    if (!http->daemon) {
        fail(err, errno, NULL, "cannot start the HTTP server");
        g_clear_pointer(&http, g_free);
    }
    return http;
}

/** libmicrohttpd does not look at a suspended connection, so we watch for its end. */
static struct pollfd departure_of(const struct request *request)
{
    return (struct pollfd){
        MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
        POLLRDHUP};
}

int64_t http_watch(struct http *http, GArray *sources)
{
    struct pollfd source = {MHD_get_daemon_info(http->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd,
                            POLLIN};
    g_array_append_val(sources, source);
    for (GSList *link = http->waiting; link; link = link->next) {
        source = departure_of(link->data);
        g_array_append_val(sources, source);
    }
    MHD_UNSIGNED_LONG_LONG milliseconds = 0;
    if (!http->has_resumed && MHD_get_timeout(http->daemon, &milliseconds) == MHD_NO)
        return NEVER;
    return clock_now() + (int64_t)milliseconds * MILLISECOND;
}

void http_work(struct http *http)
{
    g_autoptr(GSList) waiting = g_slist_copy(http->waiting);
    for (GSList *link = waiting; link; link = link->next) {
        struct request *request = link->data;
        struct pollfd departure = departure_of(request);
        if (!request->response && poll(&departure, 1, 0) > 0) {
            desk_cancel(http->desk, &request->order);
            resume(request);
        }
    }
    http->has_resumed = false;
    MHD_run(http->daemon);
}

void http_stop(struct http *http)
{
    enum {
        STEP_MILLISECONDS = 10
    };
    http->desk = NULL;
    MHD_run(http->daemon);
    for (int64_t deadline = clock_now() + LAST_ANSWERS_TIME;
         http->unsent && clock_now() < deadline;)
        MHD_run_wait(http->daemon, STEP_MILLISECONDS);
    MHD_stop_daemon(http->daemon);
    g_free(http);
}
