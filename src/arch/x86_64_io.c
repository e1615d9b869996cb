/* What a system call of x86-64 Linux waits for. The numbers are those of the kernel's
 * arch/x86/entry/syscalls/syscall_64.tbl. */
#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>

#include "arch/x86_64.h"

enum {
    CALL_POLL = 7,
    CALL_WAIT4 = 61,
    CALL_FCNTL = 72,
    CALL_RESTART = 219,
    CALL_WAITID = 247,
    CALL_PPOLL = 271,
};

/* Their first argument is a descriptor, but for those that open one. */
static const struct {
    uint16_t number;
    enum clrpeek_io kind;
} CALLS[] = {
    {0, CLRPEEK_IO_READ},     {17, CLRPEEK_IO_READ},   {19, CLRPEEK_IO_READ},
    {45, CLRPEEK_IO_READ},    {47, CLRPEEK_IO_READ},   {295, CLRPEEK_IO_READ},
    {1, CLRPEEK_IO_WRITE},    {18, CLRPEEK_IO_WRITE},  {20, CLRPEEK_IO_WRITE},
    {40, CLRPEEK_IO_WRITE},   {44, CLRPEEK_IO_WRITE},  {46, CLRPEEK_IO_WRITE},
    {296, CLRPEEK_IO_WRITE},  {43, CLRPEEK_IO_ACCEPT}, {288, CLRPEEK_IO_ACCEPT},
    {42, CLRPEEK_IO_CONNECT}, {73, CLRPEEK_IO_LOCK},   {74, CLRPEEK_IO_SYNC},
    {75, CLRPEEK_IO_SYNC},    {2, CLRPEEK_IO_OPEN},    {257, CLRPEEK_IO_OPEN},
};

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

struct cp_io cp_x86_64_decode_io(uint64_t number,
                                 const uint64_t arguments[CP_SYSTEM_CALL_ARGUMENTS],
                                 struct cp_memory *memory)
{
    switch (number) {
    /* Of the calls that go on in that form after a stop, only poll can have 1 in second place. */
    case CALL_RESTART:
    case CALL_POLL:
    case CALL_PPOLL:
        return decode_poll(arguments, memory);
    case CALL_WAIT4:
        return (struct cp_io){CLRPEEK_IO_CHILD,
                              (int32_t)arguments[0] > 0 ? (int32_t)arguments[0] : -1};
    case CALL_WAITID:
        return (struct cp_io){CLRPEEK_IO_CHILD, arguments[0] == P_PID ? (int32_t)arguments[1] : -1};
    case CALL_FCNTL:
        return arguments[1] == F_SETLKW || arguments[1] == F_OFD_SETLKW
                   ? on_descriptor(CLRPEEK_IO_LOCK, arguments[0])
                   : CP_NO_IO;
    default:
        break;
    }
    for (size_t i = 0; i < CP_COUNT_OF(CALLS); i++) {
        if (CALLS[i].number == number)
            return CALLS[i].kind == CLRPEEK_IO_OPEN ? (struct cp_io){CLRPEEK_IO_OPEN, -1}
                                                    : on_descriptor(CALLS[i].kind, arguments[0]);
    }
    return CP_NO_IO;
}
