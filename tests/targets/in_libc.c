/* In the C library below outer, middle and inner: two threads, one busy and one asleep. */
#include "target.h"

static int compare(const void *left, const void *right)
{
    return strcmp(left, right);
}

FRAME static void inner(bool sleeps)
{
    char text[40][32];
    if (sleeps) {
        ready();
        sleep(1000);
    }
    for (int index = 0; index < 40; index++) {
        snprintf(text[index], sizeof *text, "%.9g", rand() / 7.0);
        free(strdup(text[index]));
        srand((unsigned)strtod(text[index], NULL));
    }
    qsort(text, 40, sizeof *text, compare);
}

FRAME static void middle(bool sleeps)
{
    inner(sleeps);
    NO_TAIL_CALL();
}

FRAME static void *outer(void *sleeps)
{
    prctl(PR_SET_NAME, sleeps ? "asleep" : "busy");
    for (;;)
        middle(sleeps);
    return NULL;
}

int main(void)
{
    start_thread(outer, "sleeps");
    outer(NULL);
    return 0;
}
