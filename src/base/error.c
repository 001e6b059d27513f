#include "base/error.h"

#include <glib.h>
#include <stdarg.h>

bool fail(struct error *err, int errnum, const char *remedy, const char *format, ...)
{
    if (!err)
        return false;
    // Built aside, so that the arguments may point into `err`.
    struct error described = {.errnum = errnum};
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(described.cause, sizeof described.cause, format, arguments);
    va_end(arguments);
    g_strlcpy(described.remedy, remedy ? remedy : "", sizeof described.remedy);
    *err = described;
    return false;
}
