#include "code/file_view.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

static uintptr_t page_size;

/** A mapped file shrank. With zeros in place of the lost page, the faulting read can run again. */
static void replace_lost_page(int number, siginfo_t *info, void *context)
{
    (void)context;
    void *page = (void *)((uintptr_t)info->si_addr & -page_size);
    if (info->si_code != BUS_ADRERR ||
        mmap(page, page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
             0) == MAP_FAILED) {
        signal(number, SIG_DFL);
        raise(number);
    }
}

static void catch_lost_pages(void)
{
    page_size = (uintptr_t)getpagesize();
    struct sigaction action = {.sa_sigaction = replace_lost_page, .sa_flags = SA_SIGINFO};
    sigaction(SIGBUS, &action, NULL);
}

static void *reserve(size_t size, int protection)
{
    void *bytes = mmap(NULL, size + (size_t)getpagesize(), protection,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return bytes == MAP_FAILED ? NULL : bytes;
}

const uint8_t *file_view_map(int fd, size_t size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, catch_lost_pages);
    void *bytes = reserve(size, PROT_READ);
    if (bytes && mmap(bytes, size, PROT_READ, MAP_PRIVATE | MAP_FIXED, fd, 0) == MAP_FAILED) {
        file_view_release(bytes, size);
        return NULL;
    }
    return bytes;
}

uint8_t *file_view_allocate(size_t size)
{
    return reserve(size, PROT_READ | PROT_WRITE);
}

void file_view_release(const uint8_t *bytes, size_t size)
{
    munmap((void *)(uintptr_t)bytes, size + (size_t)getpagesize());
}
