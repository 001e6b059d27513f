/*
 * GLib's archive refers to the user database, which we never ask for. glibc's own functions would
 * bring in NSS, which loads libraries at run time, so the static binary has these in their place.
 */
#include <glib.h>
#include <pwd.h>

struct passwd *getpwuid(uid_t uid G_GNUC_UNUSED)
{
    return NULL;
}

int getpwuid_r(uid_t uid G_GNUC_UNUSED, struct passwd *resultbuf G_GNUC_UNUSED,
               char *buffer G_GNUC_UNUSED, size_t buflen G_GNUC_UNUSED, struct passwd **result)
{
    *result = NULL;
    return 0;
}

int getpwnam_r(const char *name G_GNUC_UNUSED, struct passwd *resultbuf, char *buffer,
               size_t buflen, struct passwd **result)
{
    return getpwuid_r(0, resultbuf, buffer, buflen, result);
}
