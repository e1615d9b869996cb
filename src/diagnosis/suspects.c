/* A leak suspect in plain words, after the leak suspects report of Eclipse's Memory Analyzer: who
 * retains how much, and where under it the memory piles up. */
#include <inttypes.h>

#include "base/compare.h"
#include "diagnosis/diagnosis.h"
#include "print/phrases.h"
#include "print/print.h"

static void write_headline(struct cp_sink *out, const struct clrpeek_suspect *suspect,
                           uint64_t live_bytes)
{
    const struct clrpeek_path *path = suspect->path;
    CP_AUTO_FREE char *holder = path ? cp_sink_require(out, cp_root_words(path->root)) : NULL;
    if (path && !holder)
        return;
    if (!path && suspect->count == 1)
        cp_print(out, "One %s retains", suspect->type);
    else if (!path)
        cp_print(out, "%s instances of %s retain", cp_count_text(suspect->count).text,
                 suspect->type);
    else if (suspect->count == 1)
        cp_print(out, "One %s, reached from %s, retains", suspect->type, holder);
    else
        cp_print(out, "%s instances of %s, %s reached from %s, retain",
                 cp_count_text(suspect->count).text, suspect->type,
                 path->count == suspect->count ? "all" : cp_count_text(path->count).text, holder);
    cp_print(out, " %s (%.0f%% of the live heap).", cp_size_text(suspect->retained).text,
             cp_percent(suspect->retained, live_bytes));
}

static void write_explanation(struct cp_sink *out, const struct clrpeek_suspect *suspect)
{
    if (!suspect->accumulation_object)
        cp_print(out, "No one object owns them: each is a root, or is held in several ways.");
    else if (suspect->accumulation_object == suspect->object)
        cp_print(out, "The memory piles up in that object itself.");
    else
        cp_print(out, "The memory piles up in the %s at 0x%" PRIx64 ".", suspect->accumulation_type,
                 suspect->accumulation_object);
    if (suspect->content_type)
        cp_print(out, " Under %s, %s instance%s of %s retain%s %s.",
                 suspect->accumulation_object ? "it" : "them",
                 cp_count_text(suspect->content_count).text, cp_plural(suspect->content_count),
                 suspect->content_type, suspect->content_count == 1 ? "s" : "",
                 cp_size_text(suspect->content_bytes).text);
    if (suspect->user_type && cp_compare_optional(suspect->user_type, suspect->content_type) != 0)
        cp_print(out, " Of your own types, it holds %s %s.",
                 cp_count_text(suspect->user_type_count).text, suspect->user_type);
}

static const char *keep(struct cp_sink *text, struct cp_arena *arena)
{
    CP_AUTO_FREE char *taken = cp_sink_take(text);
    return taken ? cp_arena_strdup(arena, taken) : NULL;
}

bool cp_suspect_describe(struct clrpeek_suspect *suspect, uint64_t live_bytes,
                         struct cp_arena *arena)
{
    struct cp_sink headline = cp_sink_to_memory(CP_MEDIUM_RAW), explanation = headline;
    write_headline(&headline, suspect, live_bytes);
    write_explanation(&explanation, suspect);
    suspect->headline = keep(&headline, arena);
    suspect->explanation = keep(&explanation, arena);
    return suspect->headline && suspect->explanation;
}
