/* Putting a verdict together: its sentence, its lines of detail and its evidence. */
#include <inttypes.h>

#include "base/text.h"
#include "diagnosis/rules.h"

const char *cp_judge_words(struct cp_judge *judge, char *words)
{
    const char *kept = words ? cp_arena_strdup(judge->arena, words) : NULL;
    free(words);
    judge->failed |= !kept;
    return kept ? kept : "";
}

CP_PRINTF(2, 0)
static const char *sentence(struct cp_judge *judge, const char *format, va_list arguments)
{
    char *text;
    return cp_judge_words(judge, vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

const char *cp_judge_text(struct cp_judge *judge, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = sentence(judge, format, arguments);
    va_end(arguments);
    return text;
}

const char *cp_judge_count(struct cp_judge *judge, uint64_t count, const char *noun)
{
    return cp_judge_text(judge, "%s %s%s", cp_count_text(count).text, noun, cp_plural(count));
}

const char *cp_judge_in(struct cp_judge *judge, const struct clrpeek_frame *frame)
{
    return frame ? cp_judge_text(judge, " in %s", cp_judge_words(judge, cp_place_words(frame)))
                 : "";
}

const char *cp_judge_who(struct cp_judge *judge, const struct clrpeek_activity *thread)
{
    return cp_judge_words(judge, cp_thread_words(thread->thread));
}

static struct cp_draft *begin(struct cp_judge *judge, cp_drafts *list, const char *text)
{
    struct cp_draft *draft = cp_arena_new(judge->arena, struct cp_draft, 1);
    if (!draft || !cp_vector_push(list, draft)) {
        judge->failed = true;
        return &judge->spare;
    }
    draft->verdict =
        (struct clrpeek_verdict){judge->kind, text, .is_finding = list == &judge->drafts};
    return draft;
}

struct cp_draft *cp_verdict(struct cp_judge *judge, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = sentence(judge, format, arguments);
    va_end(arguments);
    return begin(judge, &judge->drafts, text);
}

struct cp_draft *cp_verdict_note(struct cp_judge *judge, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = sentence(judge, format, arguments);
    va_end(arguments);
    return begin(judge, &judge->notes, text);
}

void cp_verdict_detail(struct cp_judge *judge, struct cp_draft *draft, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = sentence(judge, format, arguments);
    va_end(arguments);
    judge->failed |= !cp_vector_push(&draft->details, text);
}

void cp_verdict_place(struct cp_judge *judge, struct cp_draft *draft, const char *lead,
                      const struct clrpeek_frame *frame)
{
    if (!frame)
        return;
    struct cp_sink place = cp_sink_to_memory(CP_MEDIUM_RAW);
    if (frame->method)
        cp_print(&place, "%s %s", lead, frame->method);
    else if (frame->module)
        cp_print(&place, "%s %s+0x%" PRIx64, lead, frame->module, frame->module_offset);
    else
        cp_print(&place, "%s code at 0x%" PRIx64, lead, frame->pc);
    if (frame->file)
        cp_print(&place, " at %s:%" PRIu32, frame->file, frame->line);
    if (frame->file && frame->line_problem)
        cp_print(&place, " [uncertain line: %s]", frame->line_problem);
    const char *text = cp_judge_words(judge, cp_sink_take(&place));
    judge->failed |= !cp_vector_push(&draft->details, text);
}

void cp_verdict_evidence(struct cp_judge *judge, struct cp_draft *draft,
                         struct clrpeek_evidence evidence)
{
    const struct clrpeek_evidence *kept = cp_arena_copy(judge->arena, &evidence, sizeof(evidence));
    judge->failed |= !kept || !cp_vector_push(&draft->evidence, kept);
}

static void *keep_pointers(struct cp_judge *judge, const void *items, size_t count)
{
    void *kept = count ? cp_arena_copy(judge->arena, items, count * sizeof(void *)) : NULL;
    judge->failed |= count && !kept;
    return kept;
}

static const struct clrpeek_verdict *finish(struct cp_judge *judge, struct cp_draft *draft)
{
    struct clrpeek_verdict *verdict = &draft->verdict;
    verdict->details = keep_pointers(judge, draft->details.items, draft->details.count);
    verdict->detail_count = draft->details.count;
    verdict->evidence = keep_pointers(judge, draft->evidence.items, draft->evidence.count);
    verdict->evidence_count = draft->evidence.count;
    cp_vector_deinit(&draft->details);
    cp_vector_deinit(&draft->evidence);
    return verdict;
}

static const struct clrpeek_verdict *const *finish_all(struct cp_judge *judge, cp_drafts *drafts,
                                                       size_t *count)
{
    const struct clrpeek_verdict **verdicts =
        cp_arena_alloc(judge->arena, drafts->count, sizeof(*verdicts));
    judge->failed |= !verdicts;
    for (size_t i = 0; i < drafts->count; i++) {
        const struct clrpeek_verdict *verdict = finish(judge, drafts->items[i]);
        if (verdicts)
            verdicts[i] = verdict;
    }
    *count = drafts->count;
    cp_vector_deinit(drafts);
    return verdicts;
}

void cp_verdicts_publish(struct cp_judge *judge, struct clrpeek_report *report)
{
    report->verdicts = finish_all(judge, &judge->drafts, &report->verdict_count);
    report->notes = finish_all(judge, &judge->notes, &report->note_count);
    finish(judge, &judge->spare);
}

const struct clrpeek_frame *cp_telling_frame(const struct clrpeek_frame *const *frames,
                                             size_t count)
{
    const struct clrpeek_frame *innermost = NULL;
    for (size_t i = 0; i < count; i++) {
        const struct clrpeek_frame *frame = frames[i];
        if (frame->kind != CLRPEEK_FRAME_MANAGED && frame->kind != CLRPEEK_FRAME_INTERPRETED)
            continue;
        if (frame->origin == CLRPEEK_ORIGIN_USER)
            return frame;
        innermost = innermost ? innermost : frame;
    }
    return innermost;
}

const struct clrpeek_frame *cp_find_frame(const struct clrpeek_thread *thread, const char *prefix)
{
    for (size_t i = 0; i < thread->frame_count; i++) {
        if (thread->frames[i]->method && cp_starts_with(thread->frames[i]->method, prefix))
            return thread->frames[i];
    }
    return NULL;
}
