#include "heap/residence.h"

#include "base/descriptor.h"
#include "target/access.h"
#include "target/maps.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <zlib.h>

__asm__(".pushsection .rodata\n"
        "agent_code: .incbin \"agent.bin\"\n"
        "agent_code_end:\n"
        ".popsection");
extern const uint8_t agent_code[] __attribute__((visibility("hidden")));
extern const uint8_t agent_code_end[] __attribute__((visibility("hidden")));

enum {
    LARGEST_PAGE = 1 << 16,
    DATA_SIZE = (sizeof(struct agent_data) + LARGEST_PAGE - 1) / LARGEST_PAGE * LARGEST_PAGE,
    WHOLE_SIZE = AGENT_DATA_OFFSET + DATA_SIZE,
    HEARTBEAT_WAIT_MICROSECONDS = 500000,
};
_Static_assert(sizeof(struct agent_registry) <= AGENT_CODE_OFFSET, "the code follows the registry");

static const char MAGIC[16] = "sampler's agent";

static size_t code_size(void)
{
    return (uintptr_t)agent_code_end - (uintptr_t)agent_code;
}

static uint64_t code_version(void)
{
    return (uint64_t)code_size() << 32 | crc32(0, agent_code, (unsigned)code_size());
}

bool residence_read(const struct residence *residence, uint64_t address, void *buffer, size_t size)
{
    return pread(residence->memory, buffer, size, (off_t)address) == (ssize_t)size;
}

bool residence_write(const struct residence *residence, uint64_t address, const void *bytes,
                     size_t size, struct error *err)
{
    ssize_t written = pwrite(residence->memory, bytes, size, (off_t)address);
    if (written == 0)
        return fail(err, ESRCH, NULL, "process %d has ended or become another program",
                    process_pid(residence->process));
    return written == (ssize_t)size ||
           fail(err, errno, "heap profiles need a kernel with proc_mem.force_override=always",
                "cannot write to the memory of process %d", process_pid(residence->process));
}

/** Takes the agent that `mapping` is the data of, or all of if its sampler was killed early. */
static bool adopt(struct residence *residence, const struct mapping *mapping)
{
    uint64_t base = mapping->end - WHOLE_SIZE;
    struct agent_registry found;
    if (mapping->inode || mapping->shared ||
        mapping->end - mapping->start != (mapping->executable ? WHOLE_SIZE : DATA_SIZE) ||
        !residence_read(residence, base, &found, sizeof found))
        return false;
    bool is_blank = mapping->executable && !mapping->writable && !found.magic[0] && !found.count;
    if (!is_blank && (memcmp(found.magic, MAGIC, sizeof MAGIC) != 0 || found.count > AGENT_HOOKS ||
                      (found.version && found.version != code_version())))
        return false;
    residence->base = base;
    residence->registry = found;
    return true;
}

bool residence_peek(struct process *process, uint64_t address, struct agent_registry *registry)
{
    char magic[sizeof MAGIC];
    return process_read(process, address, magic, sizeof magic) == sizeof magic &&
           memcmp(magic, MAGIC, sizeof magic) == 0 &&
           process_read(process, address, registry, sizeof *registry) == sizeof *registry;
}

uint64_t residence_owner(const struct residence *residence)
{
    struct stat file = {0};
    fstat(residence->memory, &file);
    return file.st_dev << 32 ^ file.st_ino;
}

/** A sampler in another container locks another file. It shows that it lives by its heartbeat. */
static bool has_owner_elsewhere(const struct residence *residence)
{
    struct agent_settings settings;
    struct agent_pace before, after;
    if (!residence_read(residence, RESIDENCE_DATA(residence, settings), &settings,
                        sizeof settings) ||
        !settings.session || settings.owner == residence_owner(residence) ||
        !residence_read(residence, RESIDENCE_DATA(residence, pace), &before, sizeof before))
        return false;
    g_usleep(HEARTBEAT_WAIT_MICROSECONDS);
    return residence_read(residence, RESIDENCE_DATA(residence, pace), &after, sizeof after) &&
           after.heartbeat != before.heartbeat;
}

static bool fail_taken(pid_t pid, struct error *err)
{
    return fail(err, 0, "end that one first; `sampler dump PID --heap` works beside it",
                "another sampler is profiling the heap of process %d", pid);
}

static bool take_up(struct residence *residence, struct error *err)
{
    pid_t pid = process_pid(residence->process);
    residence->memory = process_open_file(residence->process, "mem", O_RDWR);
    if (residence->memory < 0)
        return errno == ESRCH ? fail(err, errno, NULL, "cannot attach to process %d", pid)
                              : access_explain_denial(pid, errno, err);
    if (flock(residence->memory, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return fail_taken(pid, err);
    SCOPED(maps_guard) struct maps *maps = maps_read(residence->process);
    for (size_t index = 0; maps && index < maps->count; index++) {
        if (adopt(residence, &maps->mapping[index]))
            return !has_owner_elsewhere(residence) || fail_taken(pid, err);
    }
    return true;
}

struct residence *residence_open(struct process *process, struct error *err)
{
    SCOPED(residence_guard) struct residence *residence = g_new0(struct residence, 1);
    residence->process = process_ref(process);
    return take_up(residence, err) ? g_steal_pointer(&residence) : NULL;
}

struct residence *residence_inherit(const struct residence *parent, struct process *child)
{
    SCOPED(residence_guard) struct residence *residence = g_memdup2(parent, sizeof *parent);
    residence->process = process_ref(child);
    residence->memory = process_open_file(child, "mem", O_RDWR);
    return flock(residence->memory, LOCK_EX | LOCK_NB) == 0 ? g_steal_pointer(&residence) : NULL;
}

void residence_close(struct residence *residence)
{
    if (!residence)
        return;
    descriptor_close(&residence->memory);
    process_unref(residence->process);
    g_free(residence);
}

static bool check_step(const struct residence *residence, const struct call_step *step,
                       const char *name, struct error *err)
{
    return step->result >= 0 ||
           fail(err, (int)-step->result,
                step->result == -ENOMEM || step->result == -EAGAIN
                    ? "the agent needs about 100 MB of address space: see `ulimit -v` and `-l`"
                    : "a security policy may forbid it; heap profiles need Linux 4.14 or later",
                "%s failed in process %d", name, process_pid(residence->process));
}

/** Mapped executable from the start, since some policies forbid making memory executable later. */
static bool map_agent(struct residence *residence, const struct injector *injector,
                      struct error *err)
{
    struct injection injection = {0};
    injection_add(&injection,
                  (struct call_step){
                      .number = SYS_mmap,
                      .argument = {0, WHOLE_SIZE, PROT_READ | PROT_EXEC,
                                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, UINT64_MAX},
                  });
    if (!inject(injector, &injection, err) ||
        !check_step(residence, injection.plan.step, "mmap", err))
        return false;
    residence->base = (uint64_t)injection.plan.step[0].result;
    return true;
}

static bool write_code(struct residence *residence, struct error *err)
{
    uint64_t base = residence->base, version = code_version();
    residence->registry.version = version;
    return residence_write(residence, base, MAGIC, sizeof MAGIC, err) &&
           residence_write(residence, base + AGENT_CODE_OFFSET, agent_code, code_size(), err) &&
           residence_write(residence, base + offsetof(struct agent_registry, version), &version,
                           sizeof version, err);
}

static struct call_step on_data(const struct residence *residence, long number, uint64_t third)
{
    return (struct call_step){.number = number,
                              .argument = {residence->base + AGENT_DATA_OFFSET, DATA_SIZE, third}};
}

bool residence_is_there(const struct residence *residence)
{
    char first;
    return residence_read(residence, residence->base, &first, 1);
}

bool residence_is_shared_with(const struct residence *residence, struct process *other)
{
    // `fork` wipes the agent's data.
    uint64_t place = RESIDENCE_DATA(residence, settings.session), ours, theirs;
    return residence_read(residence, place, &ours, sizeof ours) && ours &&
           process_read(other, place, &theirs, sizeof theirs) == sizeof theirs && theirs == ours;
}

bool residence_move_in(struct residence *residence, const struct injector *injector,
                       struct error *err)
{
    if ((!residence->base && !map_agent(residence, injector, err)) ||
        (!residence->registry.version && !write_code(residence, err)))
        return false;
    struct injection injection = {0};
    injection_add(&injection, on_data(residence, SYS_munlock, 0)); // In case of mlockall.
    injection_add(&injection, on_data(residence, SYS_mprotect, PROT_READ | PROT_WRITE));
    injection_add(&injection, on_data(residence, SYS_madvise, MADV_WIPEONFORK));
    injection_add(&injection, on_data(residence, SYS_madvise, MADV_DONTNEED));
    injection_add(&injection, on_data(residence, SYS_madvise, MADV_NOHUGEPAGE));
    const struct call_step *step = injection.plan.step;
    return inject(injector, &injection, err) && check_step(residence, step + 1, "mprotect", err) &&
           check_step(residence, step + 2, "madvise", err) &&
           check_step(residence, step + 3, "madvise", err);
}

bool residence_wipe(const struct residence *residence, const struct injector *injector,
                    struct error *err)
{
    struct injection injection = {0};
    injection_add(&injection, on_data(residence, SYS_munlock, 0));
    injection_add(&injection, on_data(residence, SYS_madvise, MADV_DONTNEED));
    return inject(injector, &injection, err) &&
           check_step(residence, injection.plan.step + 1, "madvise", err);
}

bool residence_register(struct residence *residence, const struct agent_undo *undo,
                        struct error *err)
{
    struct agent_registry *registry = &residence->registry;
    if (registry->count == AGENT_HOOKS)
        return fail(err, 0, NULL, "process %d has more than %d allocator functions",
                    process_pid(residence->process), AGENT_HOOKS);
    uint64_t place =
        residence->base + offsetof(struct agent_registry, undo) + registry->count * sizeof *undo;
    registry->undo[registry->count++] = *undo;
    return residence_write(residence, place, undo, sizeof *undo, err) &&
           residence_write(residence, residence->base + offsetof(struct agent_registry, count),
                           &registry->count, sizeof registry->count, err);
}

int64_t residence_resident_bytes(const struct residence *residence)
{
    const uint64_t mapped_exclusively = UINT64_C(1) << 56; // Unlike the kernel's page of zeros.
    size_t page = (size_t)getpagesize(), size = DATA_SIZE / page * sizeof(uint64_t);
    g_autofree uint64_t *entries = g_malloc(size);
    SCOPED(descriptor_close) int map = process_open_file(residence->process, "pagemap", O_RDONLY);
    off_t first = (off_t)((residence->base + AGENT_DATA_OFFSET) / page * sizeof *entries);
    int64_t bytes = 0;
    if (pread(map, entries, size, first) == (ssize_t)size) {
        for (size_t index = 0; index < DATA_SIZE / page; index++)
            bytes += entries[index] & mapped_exclusively ? (int64_t)page : 0;
    }
    return bytes;
}
