/* What a system call waits for. The calls take the same arguments on every CPU, and differ only in
 * their numbers, which each CPU lists. */
#pragma once

#include "arch/cpu.h"

enum cp_call_form {
    CP_CALL_ON_DESCRIPTOR, /* its first argument is one */
    CP_CALL_OPEN,
    CP_CALL_POLL,
    CP_CALL_WAIT4,
    CP_CALL_WAITID,
    CP_CALL_FCNTL,
};

struct cp_waiting_call {
    uint16_t number;
    enum cp_call_form form;
    enum clrpeek_io kind; /* for CP_CALL_ON_DESCRIPTOR */
};

struct cp_io cp_io_decode(const struct cp_waiting_call *calls, size_t count, uint64_t number,
                          const uint64_t arguments[CP_SYSTEM_CALL_ARGUMENTS],
                          struct cp_memory *memory);
