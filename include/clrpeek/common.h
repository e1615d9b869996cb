/* The version, errors and diagnostics. Part of <clrpeek/clrpeek.h>. */
#ifndef CLRPEEK_COMMON_H
#define CLRPEEK_COMMON_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifdef __GNUC__
#define CLRPEEK_API __attribute__((visibility("default")))
#define CLRPEEK_CHECKED __attribute__((warn_unused_result))
#else
#define CLRPEEK_API
#define CLRPEEK_CHECKED
#endif

/* The library's release, such as "0.1.0". The string is static. */
CLRPEEK_API const char *clrpeek_version(void);

/* ---- Errors ---- */

enum clrpeek_status {
    CLRPEEK_OK = 0,
    CLRPEEK_INVALID = 1,     /* the caller broke a rule of this header */
    CLRPEEK_NO_MEMORY = 2,   /* our own memory ran out */
    CLRPEEK_SYSTEM = 3,      /* a system call failed; see os_error */
    CLRPEEK_NOT_FOUND = 4,   /* no such process, file or item */
    CLRPEEK_PERMISSION = 5,  /* the message names the cause and the fix */
    CLRPEEK_NOT_MANAGED = 6, /* the target holds no runtime */
    CLRPEEK_UNSUPPORTED = 7, /* an unknown runtime version, CPU or file format */
    CLRPEEK_UNMAPPED = 8,    /* the target has no memory at an address */
    CLRPEEK_NOT_DUMPED = 9,  /* it had, but the core's writer left it out */
    CLRPEEK_TRUNCATED = 10,  /* it lies past the end of a core that was cut short */
    CLRPEEK_CORRUPT = 11,    /* the bytes were read, and make no sense */
    CLRPEEK_CHANGED = 12,    /* the target changed while it was being read */
    CLRPEEK_GONE = 13,       /* the target exited */
    CLRPEEK_LIMIT = 14,      /* a documented limit of size, depth or time was passed */
    CLRPEEK_CANCELLED = 15,  /* a callback asked for the work to stop */
    /* 64 to 127 are those of <clrpeek/embed.h>. */

    /* Never returned. It gives the type 32 bits, and in C++ room for the values of later releases.
     */
    CLRPEEK_STATUS_MAX = INT32_MAX
};

/* Owned by the caller. Its size never changes. */
struct clrpeek_error {
    uint32_t status;   /* enum clrpeek_status */
    int32_t os_error;  /* errno, or 0 */
    uint64_t address;  /* the first bad address, or 0 */
    char message[496]; /* ends with a NUL; for people, so its wording may change */
};

/* ---- Diagnostics ---- */

/* Something to know about an answer. docs/diagnostics.md lists the codes and their domains. */
struct clrpeek_diagnostic {
    const char *code;   /* such as "heap_damaged"; a code keeps its meaning in later releases */
    const char *domain; /* the part of the answer that it concerns, such as "heap" */
    const char *text;   /* for people, so its wording may change */
    uint64_t address;   /* where in the target the trouble is, or 0 */
    uint32_t is_gap;    /* part of the answer is missing; otherwise it is only a warning */
    uint32_t padding;
};

/* Whose code an assembly is. */
enum clrpeek_origin {
    CLRPEEK_ORIGIN_UNKNOWN = 0,   /* also native code, and code that belongs to no assembly */
    CLRPEEK_ORIGIN_FRAMEWORK = 1, /* the class library, and ASP.NET Core */
    CLRPEEK_ORIGIN_PACKAGE = 2,
    CLRPEEK_ORIGIN_USER = 3, /* one of the program's own projects */
};

#ifdef __cplusplus
}
#endif

#endif
