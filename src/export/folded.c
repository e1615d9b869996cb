/* The input of Brendan Gregg's flamegraph.pl. It has a line for each stack: its frames, outermost
 * first and joined by semicolons, and its count of samples, bytes or nanoseconds. */
#include <inttypes.h>
#include <string.h>

#include "export/export.h"

struct folding {
    struct cp_sink *out;
    const struct clrpeek_profile *profile;
    char **frames; /* by location */
};

/* Escaped, and with no semicolon. The caller frees it. NULL after a failure. */
static char *frame_text(struct cp_sink *out, const char *name, const char *file, uint32_t line)
{
    struct cp_sink text = cp_sink_to_memory(CP_MEDIUM_TEXT);
    cp_print(&text, "%s", name);
    if (file)
        cp_print(&text, " (%s:%" PRIu32 ")", cp_source_file_name(file), line);
    char *frame = cp_sink_require(out, cp_sink_take(&text));
    for (char *semicolon = frame; semicolon && (semicolon = strchr(semicolon, ';'));)
        *semicolon = ':';
    return frame;
}

static void write_stack(void *context, const struct clrpeek_sampled_stack *stack)
{
    const struct folding *folding = context;
    struct cp_sink *out = folding->out;
    CP_AUTO_FREE char *thread = stack->thread ? frame_text(out, stack->thread, NULL, 0) : NULL;
    if (thread)
        cp_sink_printf(out, "thread %s;", thread);
    for (size_t i = stack->location_count; i-- > 0;) {
        cp_sink_put(out, folding->frames[stack->locations[i]->index]);
        cp_sink_put(out, i ? ";" : " ");
    }
    cp_sink_printf(out, "%" PRIu64 "\n", cp_stack_amount(folding->profile, stack));
}

void cp_write_folded(struct cp_sink *out, const struct cp_recording *recording)
{
    const struct clrpeek_profile *profile = recording->profile;
    CP_AUTO_FREE char **frames =
        cp_sink_require(out, calloc(profile->location_count + 1, sizeof(*frames)));
    if (!frames)
        return;
    for (size_t i = 0; i < profile->location_count; i++) {
        const struct clrpeek_location *place = profile->locations[i];
        frames[i] = frame_text(out, place->function->name, place->file, place->line);
    }
    if (!out->failure)
        recording->visit(recording->stacks, write_stack, &(struct folding){out, profile, frames});
    for (size_t i = 0; i < profile->location_count; i++)
        free(frames[i]);
}
