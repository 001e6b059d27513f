/* /proc can show no process for a moment, while another thread's `exec` replaces the first. */
#include "unit.h"

#include "target/process.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void *exec_next(void *left)
{
    g_autofree char *fewer = g_strdup_printf("%d", atoi(left) - 1);
    execl("/proc/thread-self/exe", "process", fewer, NULL);
    abort();
}

/** The last program closes its output, and stays. */
static void replace_first_thread(char *left)
{
    pthread_t thread;
    if (atoi(left) > 0)
        pthread_create(&thread, NULL, exec_next, left);
    else
        fclose(stdout);
    for (;;)
        pause();
}

struct misses {
    int alive, threads, memory;
};

TEST(a_process_does_not_end_by_exec_in_another_thread)
{
    GPid pid;
    GPollFD output = {.events = G_IO_HUP};
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    assert_true(g_spawn_async_with_pipes(NULL, (char *[]){self, (char[]){"600"}, NULL}, NULL,
                                         G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL, &pid, NULL,
                                         &output.fd, NULL, NULL));
    struct error err;
    SCOPED(process_guard) struct process *process = process_open(pid, &err);
    struct misses misses = {0};
    while (process && g_poll(&output, 1, 0) == 0) {
        g_autoptr(GArray) tids = process_list_threads(process);
        misses.threads += tids->len == 0;
        misses.alive += !process_is_alive(process);
        misses.memory += process_is_ending(process);
    }
    kill(pid, SIGKILL);
    assert_non_null(process);
    assert_int_equal(misses.alive, 0);
    assert_int_equal(misses.threads, 0);
    assert_int_equal(misses.memory, 0);

    assert_int_equal(waitid(P_PID, (id_t)pid, &(siginfo_t){0}, WEXITED | WNOWAIT), 0);
    assert_true(!process_is_alive(process) && process_is_ending(process));
    assert_int_equal(waitpid(pid, NULL, 0), pid);
    assert_true(!process_is_alive(process) && process_is_ending(process));
}

int main(int argc, char **argv)
{
    if (argc > 1)
        replace_first_thread(argv[1]);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_process_does_not_end_by_exec_in_another_thread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
