/* Two saved answers of `heap --json`, with a form feed between them, compared by the command. */
#include <getopt.h>
#include <stdio.h>
#include <string.h>

#include "common/command.h"
#include "input_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* With a NUL it would be taken for a core, whose paths would be opened. */
    if (!size || memchr(data, '\0', size))
        return 0;
    const uint8_t *feed = memchr(data, '\f', size), *second = feed ? feed + 1 : data;
    int files[] = {input_file(data, feed ? (size_t)(feed - data) : size),
                   input_file(second, size - (size_t)(second - data))};
    char name[] = "diff", json[] = "--json", paths[2][32];
    for (int i = 0; i < 2; i++)
        snprintf(paths[i], sizeof(paths[i]), "/proc/self/fd/%d", files[i]);
    for (int count = 3; count <= 4; count++) {
        optind = 0;
        struct cp_sink out = cp_sink_to_stream(stdout, CP_MEDIUM_TEXT);
        command_run(&out, &diff_command, count, (char *[]){name, paths[0], paths[1], json, NULL});
    }
    close(files[0]);
    close(files[1]);
    return 0;
}
