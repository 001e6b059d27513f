/* Moves 1 MiB a call in the way that argv[1] names. Fails on a short call or a wrong byte. */
#include "target.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <termios.h>

enum {
    SIZE = 1 << 20,
    PIECES = 100
};

static uint8_t pattern[SIZE], received[SIZE];
static int ends[2], file, copy;
static atomic_long calls;

static size_t split(uint8_t *buffer, struct iovec *vectors, size_t count)
{
    size_t piece = SIZE / count;
    for (size_t index = 0; index < count; index++)
        vectors[index] = (struct iovec){buffer + index * piece,
                                        index + 1 < count ? piece : SIZE - index * piece};
    return count;
}

static void open_pipe(void)
{
    REQUIRE(pipe(ends) == 0);
}
static void open_unix(void)
{
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
}
static void open_zero(void)
{
    REQUIRE((ends[0] = open("/dev/zero", O_RDONLY)) >= 0);
}

static void open_tcp(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    REQUIRE(bind(listener, &address, size) == 0 && listen(listener, 1) == 0 &&
            getsockname(listener, &address, &size) == 0);
    ends[1] = socket(AF_INET, SOCK_STREAM, 0);
    REQUIRE(setsockopt(ends[1], SOL_SOCKET, SO_SNDBUF, &(int){SIZE / 8}, sizeof(int)) == 0);
    REQUIRE(connect(ends[1], &address, size) == 0 && (ends[0] = accept(listener, NULL, NULL)) >= 0);
}

static void open_terminal(void)
{
    struct termios mode;
    REQUIRE((ends[0] = posix_openpt(O_RDWR | O_NOCTTY)) >= 0 && unlockpt(ends[0]) == 0);
    REQUIRE((ends[1] = open(ptsname(ends[0]), O_RDWR | O_NOCTTY)) >= 0 &&
            tcgetattr(ends[1], &mode) == 0);
    cfmakeraw(&mode);
    REQUIRE(tcsetattr(ends[1], TCSANOW, &mode) == 0);
}

static ssize_t by_write(void)
{
    return write(ends[1], pattern, SIZE);
}
static ssize_t by_send(void)
{
    return send(ends[1], pattern, SIZE, 0);
}
static ssize_t by_sendfile(void)
{
    return sendfile(ends[1], file, &(off_t){0}, SIZE);
}

static ssize_t by_writev(void)
{
    struct iovec vectors[PIECES];
    return writev(ends[1], vectors, (int)split(pattern, vectors, calls % 2 ? PIECES : 3));
}

/** Passes a descriptor, which must arrive once. */
static ssize_t by_sendmsg(void)
{
    struct iovec vectors[3];
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof file)] = {0};
    struct msghdr message = {.msg_iov = vectors,
                             .msg_iovlen = split(pattern, vectors, 3),
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    *CMSG_FIRSTHDR(&message) = (struct cmsghdr){CMSG_LEN(sizeof file), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(CMSG_FIRSTHDR(&message)), &file, sizeof file);
    return sendmsg(ends[1], &message, 0);
}

static ssize_t by_waitall(void)
{
    return recv(ends[0], received, SIZE, MSG_WAITALL);
}

static ssize_t by_recvmsg(void)
{
    struct iovec vectors[3];
    return recvmsg(ends[0],
                   &(struct msghdr){.msg_iov = vectors, .msg_iovlen = split(received, vectors, 3)},
                   MSG_WAITALL);
}

static ssize_t by_reads(void)
{
    ssize_t done = 0;
    for (ssize_t got;
         done < SIZE && (got = read(ends[0], received + done, (size_t)(SIZE - done))) > 0;)
        done += got;
    return done;
}

static ssize_t by_reads_with_descriptor(void)
{
    ssize_t done = 0;
    int descriptors = 0;
    while (done < SIZE) {
        _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof file)];
        struct msghdr message = {.msg_iov = &(struct iovec){received + done, (size_t)(SIZE - done)},
                                 .msg_iovlen = 1,
                                 .msg_control = control,
                                 .msg_controllen = sizeof control};
        ssize_t got = recvmsg(ends[0], &message, 0);
        REQUIRE(got > 0);
        done += got;
        int fd;
        if (CMSG_FIRSTHDR(&message))
            descriptors +=
                close(*(int *)memcpy(&fd, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof fd)) == 0;
    }
    REQUIRE(descriptors == 1);
    return done;
}

static ssize_t by_zero(void)
{
    return read(ends[0], received, SIZE);
}
static ssize_t by_getrandom(void)
{
    return getrandom(received, SIZE, 0);
}

static ssize_t by_copy(void)
{
    REQUIRE(ftruncate(copy, 0) == 0);
    ssize_t copied = copy_file_range(file, &(off_t){0}, copy, &(off_t){0}, SIZE, 0);
    return pread(copy, received, SIZE, 0) == copied ? copied : -1;
}

static bool is_pattern(void)
{
    return memcmp(received, pattern, SIZE) == 0;
}
static bool is_zeros(void)
{
    return !received[0] && memcmp(received, received + 1, SIZE - 1) == 0;
}
static bool is_overwritten(void)
{
    return !memmem(received, SIZE, "\xaa\xaa\xaa\xaa\xaa\xaa\xaa\xaa", 8);
}

static const struct way {
    const char *name;
    void (*open)(void);
    ssize_t (*send)(void), (*receive)(void);
    bool (*is_right)(void);
} WAYS[] = {
    {"pipe", open_pipe, by_write, by_reads, is_pattern},
    {"writev", open_pipe, by_writev, by_reads, is_pattern},
    {"terminal", open_terminal, by_write, by_reads, is_pattern},
    {"unix", open_unix, by_write, by_waitall, is_pattern},
    {"tcp", open_tcp, by_send, by_recvmsg, is_pattern},
    {"sendmsg", open_unix, by_sendmsg, by_reads_with_descriptor, is_pattern},
    {"sendfile", open_unix, by_sendfile, by_reads, is_pattern},
    {"copy_file_range", NULL, NULL, by_copy, is_pattern},
    {"zero", open_zero, NULL, by_zero, is_zeros},
    {"getrandom", NULL, NULL, by_getrandom, is_overwritten},
};
static const struct way *way;

// A killed sampler may leave a call short. The bytes must still be right.
static bool tolerates_short;
static atomic_long short_calls;

FRAME static void *keep_sending(void *unused)
{
    for (;;) {
        ssize_t sent = way->send();
        short_calls += sent != SIZE;
        REQUIRE(sent == SIZE || (tolerates_short && sent > 0));
        for (ssize_t more; sent < SIZE; sent += more)
            REQUIRE((more = write(ends[1], pattern + sent, (size_t)(SIZE - sent))) > 0);
    }
    return unused;
}

FRAME static void *keep_receiving(void *unused)
{
    for (;; calls++) {
        memset(received, 0xaa, SIZE);
        REQUIRE(way->receive() == SIZE);
        REQUIRE(way->is_right());
    }
    return unused;
}

int main(int argc, char **argv)
{
    for (way = WAYS; strcmp(way->name, argv[1]) != 0; way++)
        REQUIRE(way + 1 < WAYS + sizeof WAYS / sizeof *WAYS);
    tolerates_short = argc > 2;
    block_sigterm();
    for (size_t index = 0; index < SIZE; index++)
        pattern[index] = (uint8_t)(rand() >> 8);
    file = memfd_create("pattern", 0);
    copy = memfd_create("copy", 0);
    REQUIRE(write(file, pattern, SIZE) == SIZE);
    if (way->open)
        way->open();
    if (way->send)
        start_thread(keep_sending, NULL);
    start_thread(keep_receiving, NULL);
    ready();

    await_sigterm();
    for (long before = calls; calls < before + 2;)
        usleep(1000);
    printf("%ld calls, %ld short\n", (long)calls, (long)short_calls);
    return 0;
}
