#include "library/runtime.h"

#include <stdio.h>
#include <string.h>

struct cp_embed cp_embed;

bool cp_visit_begin(void)
{
    cp_embed.visitors++;
    enum cp_phase phase = cp_embed.phase;
    if ((phase == CP_RUNNING || phase == CP_CLOSING) && !mono_runtime_is_shutting_down())
        return true;
    cp_visit_end();
    return false;
}

void cp_visit_end(void)
{
    cp_embed.visitors--;
}

int cp_fail_not_running(struct clrpeek_error *error)
{
    return cp_fail(error, CLRPEEK_EMBED_NOT_RUNNING, "%s",
                   cp_embed.phase == CP_UNSTARTED ? "clrpeek_embed_start has not been called"
                                                  : "Mono has been told to shut down");
}

bool cp_copy_options(void *ours, size_t size, const void *theirs)
{
    memset(ours, 0, size);
    if (!theirs)
        return true;
    size_t given = *(const size_t *)theirs;
    memcpy(ours, theirs, cp_min(size, given));
    for (size_t i = size; i < given; i++) {
        if (((const char *)theirs)[i])
            return false;
    }
    return given >= sizeof(given);
}

void cp_report(const char *finding)
{
    if (cp_embed.debug && cp_embed.options.report)
        cp_embed.options.report(cp_embed.options.context, finding);
    else if (cp_embed.debug)
        fprintf(stderr, "clrpeek-embed: %s\n", finding);
}
