#include "arch/io.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>

static struct cp_io on_descriptor(enum clrpeek_io kind, uint64_t argument)
{
    return argument <= INT32_MAX ? (struct cp_io){kind, (int32_t)argument} : CP_NO_IO;
}

static struct cp_io decode_poll(const uint64_t *arguments, struct cp_memory *memory)
{
    if (!memory || (uint32_t)arguments[1] != 1)
        return CP_NO_IO;
    struct cp_reader reader = cp_reader_over(memory);
    struct pollfd wanted;
    cp_read_bytes(&reader, arguments[0], &wanted, sizeof(wanted));
    if (reader.status || !(wanted.events & (POLLIN | POLLOUT)))
        return CP_NO_IO;
    return on_descriptor(wanted.events & POLLOUT ? CLRPEEK_IO_WRITE : CLRPEEK_IO_READ,
                         (uint32_t)wanted.fd);
}

static struct cp_io decode(const struct cp_waiting_call *call, const uint64_t *arguments,
                           struct cp_memory *memory)
{
    switch (call->form) {
    case CP_CALL_ON_DESCRIPTOR:
        return on_descriptor(call->kind, arguments[0]);
    case CP_CALL_OPEN:
        return (struct cp_io){CLRPEEK_IO_OPEN, -1};
    case CP_CALL_POLL:
        return decode_poll(arguments, memory);
    case CP_CALL_WAIT4:
        return (struct cp_io){CLRPEEK_IO_CHILD,
                              (int32_t)arguments[0] > 0 ? (int32_t)arguments[0] : -1};
    case CP_CALL_WAITID:
        return (struct cp_io){CLRPEEK_IO_CHILD, arguments[0] == P_PID ? (int32_t)arguments[1] : -1};
    case CP_CALL_FCNTL:
        return arguments[1] == F_SETLKW || arguments[1] == F_OFD_SETLKW
                   ? on_descriptor(CLRPEEK_IO_LOCK, arguments[0])
                   : CP_NO_IO;
    }
    return CP_NO_IO;
}

struct cp_io cp_io_decode(const struct cp_waiting_call *calls, size_t count, uint64_t number,
                          const uint64_t arguments[CP_SYSTEM_CALL_ARGUMENTS],
                          struct cp_memory *memory)
{
    for (size_t i = 0; i < count; i++) {
        if (calls[i].number == number)
            return decode(&calls[i], arguments, memory);
    }
    return CP_NO_IO;
}
