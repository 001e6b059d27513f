#pragma once

#include "target/procfs.h"

enum confinement {
    CONFINED_BY_NOTHING,
    CONFINED_BY_APPARMOR,
    CONFINED_BY_SELINUX,
};

enum {
    ID_REAL,
    ID_EFFECTIVE,
    ID_SAVED,
    ID_FILES,
    ID_KINDS
};

/** What the kernel weighs before one process may trace another. Anyone can read all of it. */
struct credentials {
    unsigned user[ID_KINDS], group[ID_KINDS];
    uint64_t permitted, effective; // Capabilities.
    uid_t file_owner;              // Of its files in /proc: root, if it is not dumpable.
    bool is_readable;              // It passes the check that precedes Yama's, for us.
    enum confinement confinement;  // Only a policy that is enforced.
    char label[128];               // Its AppArmor profile or SELinux context.
    char user_map[128];            // The start of `uid_map`, which differs between namespaces.
};

/** `pid` may be a thread. False if it is gone, or hidden from us. */
MUST_CHECK bool credentials_read(pid_t pid, struct credentials *credentials);

/** `capability` is CAP_SYS_PTRACE or the like. It counts in the holder's user namespace only. */
bool credentials_have(const struct credentials *credentials, int capability);

/** False inside a user namespace, as in a rootless container. */
bool credentials_are_global(const struct credentials *credentials);
