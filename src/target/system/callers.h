/* The connections on which a process's clients wait for it. The kernel knows when each TCP socket
 * last carried data each way, so a request with no response shows without a look at the server. */
#pragma once

#include "target/process.h"

/* Zeroed, it knows nothing yet. Free its vector. */
struct cp_listeners {
    uint64_t stamp;            /* of all that listen in the process's network */
    CP_VECTOR(uint16_t) ports; /* on which the process itself does */
};

/* Of the accepted connections that have been silent for some time, the least such time; UINT64_MAX
 * if there is none. */
struct cp_callers {
    uint64_t unanswered_ms; /* the client spoke last */
    uint64_t unclear_ms;    /* both spoke within one tick of the kernel's clock */
};

/* False, with errno set, if the sockets cannot be listed. */
CP_CHECKED bool cp_callers_find(struct cp_process *process, struct cp_listeners *listeners,
                                uint64_t silent_ms, struct cp_callers *callers);
