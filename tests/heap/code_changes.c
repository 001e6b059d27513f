/*
 * `code_changes PID` prints how many bytes of the process's code differ from their files. It leaves
 * out the last 512 bytes of each mapping of the loader, where the stubs go. Each
 * word in the data of its program that points into code without a file counts too; with `pointers`
 * after the PID, only those.
 */
#include "../targets/target.h"

#include <fcntl.h>

static bool is_anonymous_code(FILE *maps, unsigned long address)
{
    char line[1024], name;
    unsigned long start, end, inode;
    for (rewind(maps); fgets(line, sizeof line, maps);) {
        if (sscanf(line, "%lx-%lx r-xp %*x %*s %lu %c", &start, &end, &inode, &name) == 3 &&
            address >= start && address < end)
            return true;
    }
    return false;
}

static long count_stray_pointers(int memory, FILE *maps)
{
    static unsigned long words[1 << 17];
    size_t count = 0;
    char line[1024], path[1024], program[1024] = "", access[5];
    unsigned long start, end, offset;
    for (rewind(maps); fgets(line, sizeof line, maps);) {
        if (sscanf(line, "%lx-%lx %4s %lx %*s %*s %1023s", &start, &end, access, &offset, path) !=
            5)
            continue;
        if (!*program)
            strcpy(program, path);
        if (strcmp(path, program) == 0 && access[2] != 'x' && offset > 0 &&
            end - start <= sizeof words - count * sizeof *words) {
            REQUIRE(pread(memory, words + count, end - start, start) > 0);
            count += (end - start) / sizeof *words;
        }
    }
    long stray = 0;
    for (size_t index = 0; index < count; index++) // Only a slot's start, since a look is slow.
        stray += words[index] >> 40 && !(words[index] >> 48) && words[index] % 256 == 0 &&
                 is_anonymous_code(maps, words[index]);
    return stray;
}

int main(int argc, char **argv)
{
    REQUIRE(argc >= 2);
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
    printf("%ld\n", (argc == 2 ? changed : 0) + count_stray_pointers(memory, maps));
    return 0;
}
