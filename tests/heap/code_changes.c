/*
 * `code_changes PID` prints how many bytes of the process's code differ from their files. It leaves
 * out the last 512 bytes of each mapping of the loader, where the stubs go.
 */
#include "../targets/target.h"

#include <fcntl.h>

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    char line[1024], path[1024];
    snprintf(path, sizeof path, "/proc/%s/mem", argv[1]);
    int memory = open(path, O_RDONLY);
    snprintf(path, sizeof path, "/proc/%s/maps", argv[1]);
    FILE *maps = fopen(path, "r");
    REQUIRE(memory >= 0 && maps);
    long changed = 0, compared = 0;
    while (fgets(line, sizeof line, maps)) {
        unsigned long start, end, offset;
        if (sscanf(line, "%lx-%lx r-xp %lx %*s %*s %1023s", &start, &end, &offset, path) != 4 ||
            path[0] != '/' || strstr(path, "/libz.")) // The storm unloads that one all the time.
            continue;
        size_t size = end - start - (strstr(path, "/ld-") ? 512 : 0);
        char *theirs = malloc(size), *original = calloc(size, 1);
        int file = open(path, O_RDONLY);
        REQUIRE(pread(file, original, size, offset) > 0);
        REQUIRE(pread(memory, theirs, size, start) == (ssize_t)size);
        for (size_t index = 0; index < size; index++)
            changed += theirs[index] != original[index];
        compared += size;
    }
    REQUIRE(compared > 0);
    printf("%ld\n", changed);
    return 0;
}
