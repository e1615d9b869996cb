/* The system calls of x86-64 Linux that wait for input or output. The numbers are those of the
 * kernel's arch/x86/entry/syscalls/syscall_64.tbl. */
#include "arch/io.h"
#include "arch/x86_64.h"

static const struct cp_waiting_call calls[] = {
    {0, .kind = CLRPEEK_IO_READ},     /* read */
    {17, .kind = CLRPEEK_IO_READ},    /* pread64 */
    {19, .kind = CLRPEEK_IO_READ},    /* readv */
    {45, .kind = CLRPEEK_IO_READ},    /* recvfrom */
    {47, .kind = CLRPEEK_IO_READ},    /* recvmsg */
    {295, .kind = CLRPEEK_IO_READ},   /* preadv */
    {1, .kind = CLRPEEK_IO_WRITE},    /* write */
    {18, .kind = CLRPEEK_IO_WRITE},   /* pwrite64 */
    {20, .kind = CLRPEEK_IO_WRITE},   /* writev */
    {40, .kind = CLRPEEK_IO_WRITE},   /* sendfile */
    {44, .kind = CLRPEEK_IO_WRITE},   /* sendto */
    {46, .kind = CLRPEEK_IO_WRITE},   /* sendmsg */
    {296, .kind = CLRPEEK_IO_WRITE},  /* pwritev */
    {43, .kind = CLRPEEK_IO_ACCEPT},  /* accept */
    {288, .kind = CLRPEEK_IO_ACCEPT}, /* accept4 */
    {42, .kind = CLRPEEK_IO_CONNECT}, /* connect */
    {73, .kind = CLRPEEK_IO_LOCK},    /* flock */
    {74, .kind = CLRPEEK_IO_SYNC},    /* fsync */
    {75, .kind = CLRPEEK_IO_SYNC},    /* fdatasync */
    {2, .form = CP_CALL_OPEN},        /* open */
    {257, .form = CP_CALL_OPEN},      /* openat */
    {61, .form = CP_CALL_WAIT4},      /* wait4 */
    {247, .form = CP_CALL_WAITID},    /* waitid */
    {72, .form = CP_CALL_FCNTL},      /* fcntl */
    {7, .form = CP_CALL_POLL},        /* poll */
    {271, .form = CP_CALL_POLL},      /* ppoll */
    /* Of the calls that go on in this form after a stop, only poll can have 1 in second place. */
    {219, .form = CP_CALL_POLL}, /* restart_syscall */
};

struct cp_io cp_x86_64_decode_io(uint64_t number,
                                 const uint64_t arguments[CP_SYSTEM_CALL_ARGUMENTS],
                                 struct cp_memory *memory)
{
    return cp_io_decode(calls, CP_COUNT_OF(calls), number, arguments, memory);
}
