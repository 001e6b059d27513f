/* A process may end while its loader's list is being read. */
#include "unit.h"

#include "code/loader.h"
#include "target/process.h"

#include <link.h>
#include <sys/wait.h>
#include <unistd.h>

/** Lists the loads in a copy of this process. */
static unsigned count_loads(struct loader *loader, uint64_t *unbroken)
{
    pid_t child = fork();
    if (child == 0)
        _exit(pause());
    SCOPED(process_guard) struct process *process = process_open(child, NULL);
    g_autoptr(GArray) loads = loader_list(loader, process, unbroken);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    return loads->len;
}

TEST(a_list_that_cannot_be_read_to_its_end_is_no_list)
{
    struct numbered {
        struct link_map link;
        uint64_t number;
    } nodes[] = {{{.l_next = &nodes[1].link}, 3}, {{.l_prev = &nodes[0].link}, 4}};
    struct r_debug debug = {.r_map = &nodes[0].link};
    struct loader loader = {(uintptr_t)&debug, offsetof(struct numbered, number)};
    uint64_t unbroken;

    nodes[1].link.l_next = (void *)8;
    assert_int_equal(count_loads(&loader, &unbroken), 0);
    assert_int_equal(loader.next_number, 0);

    nodes[1].link.l_next = NULL;
    assert_int_equal(count_loads(&loader, &unbroken), 2);
    assert_int_equal(unbroken, 5);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_list_that_cannot_be_read_to_its_end_is_no_list),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
