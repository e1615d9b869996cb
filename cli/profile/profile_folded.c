/* A line for each stack: its frames, outermost first and joined by semicolons, and its count. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/support.h"
#include "common/terminal.h"
#include "profile/profile_formats.h"

struct folding {
    FILE *file;
    char **frames; /* by location */
};

static char *frame_text(const char *text)
{
    char *escaped = escape_text(text);
    for (char *semicolon = escaped; (semicolon = strchr(semicolon, ';'));)
        *semicolon = ':';
    return escaped;
}

static char *location_text(const struct clrpeek_location *location)
{
    if (!location->file)
        return frame_text(location->function->name);
    char *text = format_text("%s (%s:%" PRIu32 ")", location->function->name,
                             source_file_name(location->file), location->line);
    char *frame = frame_text(text);
    free(text);
    return frame;
}

static void write_stack(void *context, const struct clrpeek_sampled_stack *stack)
{
    const struct folding *folding = context;
    if (stack->thread) {
        char *thread = frame_text(stack->thread);
        fprintf(folding->file, "thread %s;", thread);
        free(thread);
    }
    for (size_t i = stack->location_count; i-- > 0;) {
        fputs_unlocked(folding->frames[stack->locations[i]->index], folding->file);
        putc_unlocked(i ? ';' : ' ', folding->file);
    }
    fprintf(folding->file, "%" PRIu64 "\n", stack->samples);
}

void write_folded(FILE *file, const struct recording *recording)
{
    const struct clrpeek_profile *profile = recording->profile;
    struct folding folding = {file, allocate(profile->location_count, sizeof(*folding.frames))};
    for (size_t i = 0; i < profile->location_count; i++)
        folding.frames[i] = location_text(profile->locations[i]);
    clrpeek_profiler_visit(recording->sampling->profiler, write_stack, &folding);
    for (size_t i = 0; i < profile->location_count; i++)
        free(folding.frames[i]);
    free(folding.frames);
}
