#include "heap/own_code.h"

#include "arch/hook.h"

#include <glib.h>

static GMutex lock;
static GSList *residences;

void own_code_add(const struct residence *residence)
{
    g_autoptr(GMutexLocker) locked G_GNUC_UNUSED = g_mutex_locker_new(&lock);
    residences = g_slist_prepend(residences, (void *)(uintptr_t)residence);
}

void own_code_remove(const struct residence *residence)
{
    g_autoptr(GMutexLocker) locked G_GNUC_UNUSED = g_mutex_locker_new(&lock);
    residences = g_slist_remove(residences, residence);
}

static bool holds(const struct residence *residence, uint64_t address)
{
    for (size_t index = 0; index < residence->registry.count; index++) {
        if (address - residence->registry.undo[index].slot < HOOK_SLOT_SIZE)
            return true;
    }
    return address - residence->base < AGENT_DATA_OFFSET;
}

bool own_code_holds(pid_t pid, uint64_t address)
{
    g_autoptr(GMutexLocker) locked G_GNUC_UNUSED = g_mutex_locker_new(&lock);
    for (const GSList *link = residences; link; link = link->next) {
        const struct residence *residence = link->data;
        if (process_pid(residence->process) == pid && holds(residence, address))
            return true;
    }
    return false;
}
