/* A process that is not managed, with a mapped file whose page never comes, as from a stalled
 * server. */
#include <linux/userfaultfd.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void)
{
    size_t size = (size_t)getpagesize();
    int file = memfd_create("stalled", 0), faults = (int)syscall(SYS_userfaultfd, 0);
    void *page = mmap(NULL, size, PROT_READ, MAP_SHARED, file, 0);
    struct uffdio_register range = {{(uintptr_t)page, size}, UFFDIO_REGISTER_MODE_MISSING, 0};
    if (ftruncate(file, (off_t)size) != 0 ||
        ioctl(faults, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) != 0 ||
        ioctl(faults, UFFDIO_REGISTER, &range) != 0) {
        perror("userfaultfd");
        return 1;
    }
    puts("READY");
    fflush(stdout);
    return getchar() != EOF;
}
