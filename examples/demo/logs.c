/*
 * Digests made-up web logs until it is killed, for `make demo`. One small function takes far more
 * time than its job deserves: the flame graph shows which.
 */
#include <ctype.h>
#include <pthread.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SEPARATE __attribute__((noipa))

enum {
    LINES = 300,
    LINE_SIZE = 160
};

struct entry {
    char *path;
    unsigned microseconds;
};

static volatile unsigned result;

SEPARATE static char *read_log(unsigned *seed)
{
    static const char *const PATHS[] = {"Cart", "Search", "Login", "Product", "Admin/../Etc"};
    char *log = malloc(LINES * LINE_SIZE), *end = log;
    for (int line = 0; line < LINES; line++)
        end += sprintf(end, "%d GET /%s/%d?Price=%.2f\n", rand_r(seed) % 90000,
                       PATHS[rand_r(seed) % 5], rand_r(seed), rand_r(seed) / 1e7);
    return log;
}

/** The fault: it measures the whole text again for each character. */
SEPARATE static void lower_case(char *text)
{
    for (size_t index = 0; index < strlen(text); index++)
        text[index] = (char)tolower((unsigned char)text[index]);
}

SEPARATE static void parse_log(char *log, struct entry *entries)
{
    lower_case(log);
    for (int line = 0; line < LINES; line++) {
        char *path;
        entries[line].microseconds = (unsigned)strtoul(strsep(&log, "\n"), &path, 10);
        entries[line].path = strdup(strchr(path, '/'));
    }
}

SEPARATE static unsigned count_attacks(const struct entry *entries, const regex_t *pattern)
{
    unsigned attacks = 0;
    regmatch_t match[3];
    for (int line = 0; line < LINES; line++)
        attacks += regexec(pattern, entries[line].path, 3, match, 0) == 0;
    return attacks;
}

static int by_time(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return (int)a->microseconds - (int)b->microseconds;
}

SEPARATE static unsigned median_time(struct entry *entries)
{
    qsort(entries, LINES, sizeof *entries, by_time);
    return entries[LINES / 2].microseconds;
}

/** The length of the longest common subsequence, the slow way. */
SEPARATE static unsigned likeness(const char *a, const char *b, int budget)
{
    if (!*a || !*b || !budget)
        return 0;
    if (*a == *b)
        return 1 + likeness(a + 1, b + 1, budget);
    unsigned left = likeness(a + 1, b, budget - 1), right = likeness(a, b + 1, budget - 1);
    return left > right ? left : right;
}

SEPARATE static unsigned count_repeats(const struct entry *entries)
{
    unsigned repeats = 0;
    for (int line = 1; line < LINES; line++)
        repeats += likeness(entries[line - 1].path, entries[line].path, 9) > 12;
    return repeats;
}

SEPARATE static void digest_log(unsigned *seed, const regex_t *pattern)
{
    struct entry entries[LINES];
    char *log = read_log(seed);
    parse_log(log, entries);
    result = count_attacks(entries, pattern) + count_repeats(entries) + median_time(entries);
    for (int line = 0; line < LINES; line++)
        free(entries[line].path);
    free(log);
}

static void *work(void *pattern)
{
    for (unsigned seed = 1;;)
        digest_log(&seed, pattern);
    return NULL;
}

int main(void)
{
    regex_t pattern;
    pthread_t worker;
    if (regcomp(&pattern, "(admin|login)/.*(\\.\\./|price=1)", REG_EXTENDED) != 0 ||
        pthread_create(&worker, NULL, work, &pattern) != 0)
        return 1;
    puts("ready");
    fflush(stdout);
    return pthread_join(worker, NULL);
}
