/*
 * GLib's archive refers to the user database, which we never ask for. glibc's own functions would
 * bring in NSS, which loads libraries at run time, so the static binary has these in their place.
 */
#include <pwd.h>
#include <stddef.h>

struct passwd *getpwuid(__attribute__((unused)) uid_t uid)
{
    return NULL;
}

#define FINDS_NOBODY(function, key)                                                                \
    int function(__attribute__((unused)) key, __attribute__((unused)) struct passwd *entry,        \
                 __attribute__((unused)) char *buffer, __attribute__((unused)) size_t size,        \
                 struct passwd **result)                                                           \
    {                                                                                              \
        *result = NULL;                                                                            \
        return 0;                                                                                  \
    }

FINDS_NOBODY(getpwuid_r, uid_t uid)
FINDS_NOBODY(getpwnam_r, const char *name)
