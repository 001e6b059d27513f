#include "cli/serve_access.h"

#include "base/descriptor.h"

#include <arpa/inet.h>
#include <errno.h>
#include <glib.h>
#include <stdio.h>
#include <string.h>

enum {
    SHORTEST_TOKEN = 16,
    LONGEST_TOKEN = 4096
};

static bool parse_host(const char *host, uint16_t port, union address *address)
{
    if (host[0] == '[' && g_str_has_suffix(host, "]")) {
        g_autofree char *inner = g_strndup(host + 1, strlen(host) - 2);
        *address = (union address){.v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)}};
        return inet_pton(AF_INET6, inner, &address->v6.sin6_addr) == 1;
    }
    *address = (union address){.v4 = {.sin_family = AF_INET, .sin_port = htons(port)}};
    bool is_localhost = g_ascii_strcasecmp(host, "localhost") == 0;
    return inet_pton(AF_INET, is_localhost ? "127.0.0.1" : host, &address->v4.sin_addr) == 1;
}

bool address_parse(const char *text, union address *address)
{
    const char *colon = strrchr(text, ':');
    g_autofree char *host = colon ? g_strndup(text, (size_t)(colon - text)) : g_strdup("localhost");
    guint64 port;
    return g_ascii_string_to_unsigned(colon ? colon + 1 : text, 10, 0, UINT16_MAX, &port, NULL) &&
           parse_host(*host ? host : "0.0.0.0", (uint16_t)port, address);
}

bool address_is_loopback(const union address *address)
{
    if (address->any.sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
    return ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

char *address_text(const union address *address)
{
    char host[INET6_ADDRSTRLEN];
    if (address->any.sa_family == AF_INET6)
        return g_strdup_printf("[%s]:%u",
                               inet_ntop(AF_INET6, &address->v6.sin6_addr, host, sizeof host),
                               ntohs(address->v6.sin6_port));
    return g_strdup_printf("%s:%u", inet_ntop(AF_INET, &address->v4.sin_addr, host, sizeof host),
                           ntohs(address->v4.sin_port));
}

int address_listen(union address *address, struct error *err)
{
    g_autofree char *text = address_text(address);
    socklen_t size = sizeof *address;
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(fd, &address->any, size) != 0 || listen(fd, SOMAXCONN) != 0 ||
        getsockname(fd, &address->any, &size) != 0) {
        fail(err, errno, "give another address or port to --listen; port 0 takes a free one",
             "cannot listen on %s", text);
        descriptor_close(&fd);
    }
    return fd;
}

bool host_is_loopback(const char *host)
{
    union address address;
    return (parse_host(host, 0, &address) ||
            (strchr(host, ':') && address_parse(host, &address))) &&
           address_is_loopback(&address);
}

static struct token digest_of(const char *text)
{
    struct token token;
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(checksum, (const guchar *)text, -1);
    g_checksum_get_digest(checksum, token.digest, &(gsize){sizeof token.digest});
    return token;
}

bool token_read(const char *path, struct token *token, struct error *err)
{
    static const char remedy[] =
        "make one with `(umask 077; head -c 24 /dev/urandom | base64 > token)`";
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    char content[LONGEST_TOKEN + 2] = {0};
    FILE *file = fopen(path, "re");
    size_t size = file ? fread(content, 1, LONGEST_TOKEN + 1, file) : 0;
    int errnum = !file || ferror(file) ? errno : 0;
    if (file)
        fclose(file);
    if (errnum)
        return fail(err, errnum, remedy, "cannot read the token from %s", path);

    bool is_valid = size <= LONGEST_TOKEN && strlen(content) == size;
    char *text = content + (g_str_has_prefix(content, byte_order_mark) ? 3 : 0);
    for (const char *next = g_strstrip(text); *next; next++)
        is_valid = is_valid && g_ascii_isgraph(*next);
    if (!is_valid || strlen(text) < SHORTEST_TOKEN)
        return fail(err, 0, remedy,
                    "%s must hold one token of %d to %d ASCII characters, without spaces", path,
                    SHORTEST_TOKEN, LONGEST_TOKEN);
    *token = digest_of(text);
    return true;
}

bool token_admits(const struct token *token, const char *authorization)
{
    static const char scheme[] = "Bearer ";
    if (!authorization || g_ascii_strncasecmp(authorization, scheme, strlen(scheme)) != 0)
        return false;
    g_autofree char *text = g_strdup(authorization + strlen(scheme));
    struct token offered = digest_of(g_strstrip(text));
    volatile uint8_t difference = 0;
    for (size_t index = 0; index < sizeof token->digest; index++)
        difference |= token->digest[index] ^ offered.digest[index];
    return difference == 0;
}
