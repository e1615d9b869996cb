/* The system calls of arm64 Linux that wait for input or output. The numbers are those of the
 * kernel's include/uapi/asm-generic/unistd.h. */
#include "arch/arm64.h"
#include "arch/io.h"

static const struct cp_waiting_call calls[] = {
    {63, .kind = CLRPEEK_IO_READ},     /* read */
    {67, .kind = CLRPEEK_IO_READ},     /* pread64 */
    {65, .kind = CLRPEEK_IO_READ},     /* readv */
    {207, .kind = CLRPEEK_IO_READ},    /* recvfrom */
    {212, .kind = CLRPEEK_IO_READ},    /* recvmsg */
    {69, .kind = CLRPEEK_IO_READ},     /* preadv */
    {64, .kind = CLRPEEK_IO_WRITE},    /* write */
    {68, .kind = CLRPEEK_IO_WRITE},    /* pwrite64 */
    {66, .kind = CLRPEEK_IO_WRITE},    /* writev */
    {71, .kind = CLRPEEK_IO_WRITE},    /* sendfile */
    {206, .kind = CLRPEEK_IO_WRITE},   /* sendto */
    {211, .kind = CLRPEEK_IO_WRITE},   /* sendmsg */
    {70, .kind = CLRPEEK_IO_WRITE},    /* pwritev */
    {202, .kind = CLRPEEK_IO_ACCEPT},  /* accept */
    {242, .kind = CLRPEEK_IO_ACCEPT},  /* accept4 */
    {203, .kind = CLRPEEK_IO_CONNECT}, /* connect */
    {32, .kind = CLRPEEK_IO_LOCK},     /* flock */
    {82, .kind = CLRPEEK_IO_SYNC},     /* fsync */
    {83, .kind = CLRPEEK_IO_SYNC},     /* fdatasync */
    {56, .form = CP_CALL_OPEN},        /* openat */
    {260, .form = CP_CALL_WAIT4},      /* wait4 */
    {95, .form = CP_CALL_WAITID},      /* waitid */
    {25, .form = CP_CALL_FCNTL},       /* fcntl */
    {73, .form = CP_CALL_POLL},        /* ppoll */
};

struct cp_io cp_arm64_decode_io(uint64_t number, const uint64_t arguments[CP_SYSTEM_CALL_ARGUMENTS],
                                struct cp_memory *memory)
{
    return cp_io_decode(calls, CP_COUNT_OF(calls), number, arguments, memory);
}
