#include "library/own_memory.h"

#include <errno.h>
#include <sys/syscall.h>
#include <sys/uio.h>

static cp_status copy(pid_t tid, uint64_t address, void *buffer, size_t size, size_t *done)
{
    struct iovec to = {buffer, size}, from = {cp_own_pointer(address), size};
    long copied = syscall(SYS_process_vm_readv, tid, &to, 1UL, &from, 1UL, 0UL);
    *done = copied < 0 ? 0 : (size_t)copied;
    if (*done == size)
        return CLRPEEK_OK;
    return copied < 0 && errno != EFAULT ? CLRPEEK_PERMISSION : CLRPEEK_UNMAPPED;
}

static cp_status read_own(struct cp_memory *memory, uint64_t address, void *buffer, size_t size,
                          size_t *done)
{
    struct cp_own_memory *own = CP_CONTAINER_OF(memory, struct cp_own_memory, memory);
    uint64_t start = cp_align_down(address, CP_LINE_SIZE);
    if (!start || !cp_fits(address - start, size, CP_LINE_SIZE))
        return copy(own->tid, address, buffer, size, done);

    size_t line = start / CP_LINE_SIZE % CP_LINE_COUNT;
    if (own->starts[line] != start) {
        cp_status status = copy(own->tid, start, own->lines[line], CP_LINE_SIZE, done);
        own->starts[line] = status ? 0 : start;
        if (status)
            return status;
    }
    memcpy(buffer, own->lines[line] + (address - start), size);
    *done = size;
    return CLRPEEK_OK;
}

void cp_own_memory_init(struct cp_own_memory *own)
{
    own->memory.read = read_own;
    own->tid = gettid();
    memset(own->starts, 0, sizeof(own->starts));
}
