/* gcinfo_dump CPU VERSION FILE: for each position in FILE on stdin, prints the code length and the
 * safepoints of the GCInfo there. It fails unless the live slots decode all through the method. */
#include <fcntl.h>
#include <stdio.h>

#include "arch/cpu_choice.h"
#include "base/file.h"
#include "base/file_copy.h"
#include "coreclr/gcinfo.h"

enum {
    /* Enough to enter every chunk of interruptible code. */
    SAMPLE_STEP = 32
};

static void ignore(void *context CP_UNUSED, const struct cp_gcinfo_slot *slot CP_UNUSED)
{
}

static cp_status dump(const struct cp_cpu *cpu, enum cp_gcinfo_version version, struct cp_span blob,
                      struct clrpeek_error *error)
{
    struct cp_gcinfo info;
    cp_status status = cp_gcinfo_open(cp_cpu_gcinfo(cpu), version, blob, &info, error);
    printf("%u", info.header.code_length);
    for (uint32_t offset = 1; offset <= info.header.code_length && !status; offset++) {
        bool safepoint = cp_gcinfo_is_safepoint(&info, offset);
        if (safepoint)
            printf(" %u", offset);
        struct cp_gcinfo_frame frame = {.offset = offset};
        enum cp_gcinfo_coverage coverage;
        if (safepoint || offset % SAMPLE_STEP == 0)
            status = cp_gcinfo_live_slots(&info, &frame, ignore, NULL, &coverage, error);
    }
    putchar('\n');
    fflush(stdout);
    return status;
}

int main(int argc, char **argv)
{
    const struct cp_cpu *cpu;
    if (argc != 4 || cp_cpu_for_name(argv[1], &cpu, NULL))
        return 2;
    enum cp_gcinfo_version version = strtoul(argv[2], NULL, 0);
    struct clrpeek_error error;
    CP_AUTO_CLOSE int fd = -1;
    CP_AUTO_COPY struct cp_file_copy *file = NULL;
    cp_status status = cp_file_open(AT_FDCWD, argv[3], &fd, &error);
    if (!status)
        status = cp_file_copy_open(fd, argv[3], NULL, &file, &error);
    for (char line[32]; !status && fgets(line, sizeof(line), stdin);)
        status = dump(cpu, version, cp_span_from(file->bytes, strtoul(line, NULL, 0)), &error);
    if (status)
        fprintf(stderr, "%s\n", error.message);
    return status != CLRPEEK_OK;
}
