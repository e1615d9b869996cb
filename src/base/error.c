#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/allocation.h"

CP_PRINTF(3, 0)
static void describe(struct clrpeek_error *error, cp_status status, const char *format,
                     va_list arguments)
{
    error->status = status;
    error->os_error = 0;
    error->address = 0;
    vsnprintf(error->message, sizeof(error->message), format, arguments);
}

void cp_error_set(struct clrpeek_error *error, cp_status status, const char *format, ...)
{
    if (status == CLRPEEK_NO_MEMORY)
        cp_allocation_failed();
    if (!error)
        return;
    va_list arguments;
    va_start(arguments, format);
    describe(error, status, format, arguments);
    va_end(arguments);
}

static cp_status status_of_errno(int number)
{
    switch (number) {
    case ENOENT:
    case ENOTDIR:
        return CLRPEEK_NOT_FOUND;
    case EACCES:
    case EPERM:
        return CLRPEEK_PERMISSION;
    case ESRCH:
        return CLRPEEK_GONE;
    case ENOMEM:
        return CLRPEEK_NO_MEMORY;
    default:
        return CLRPEEK_SYSTEM;
    }
}

cp_status cp_fail_errno(struct clrpeek_error *error, const char *format, ...)
{
    int number = errno;
    cp_status status = status_of_errno(number);
    if (status == CLRPEEK_NO_MEMORY)
        cp_allocation_failed();
    if (!error)
        return status;

    va_list arguments;
    va_start(arguments, format);
    describe(error, status, format, arguments);
    va_end(arguments);

    char buffer[128];
    size_t used = strlen(error->message);
    snprintf(error->message + used, sizeof(error->message) - used, ": %s",
             strerror_r(number, buffer, sizeof(buffer)));
    error->os_error = number;
    return status;
}
