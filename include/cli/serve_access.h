#pragma once

#include "base/error.h"

#include <netinet/in.h>
#include <stdint.h>

/* Where `serve` listens, and whom it answers. */

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/** `PORT` (on 127.0.0.1), `:PORT` (on every address), `localhost:PORT`, `IPV4:PORT` or
 * `[IPV6]:PORT`. */
MUST_CHECK bool address_parse(const char *text, union address *address);
bool address_is_loopback(const union address *address);

/** `HOST:PORT`, to g_free. */
char *address_text(const union address *address);

/** Returns a listening socket, or -1. Port 0 becomes the one that the kernel chose. */
MUST_CHECK int address_listen(union address *address, struct error *err);

/** Whether a Host header names loopback in a way that no DNS server has a say in. */
bool host_is_loopback(const char *host);

/** A bearer token. Only its digest is kept. */
struct token {
    uint8_t digest[32];
};

MUST_CHECK bool token_read(const char *path, struct token *token, struct error *err);

/** Whether an Authorization header, or NULL, has the token. Its time tells nothing of the token. */
bool token_admits(const struct token *token, const char *authorization);
