/* Printing the verdicts, and the rules that could not be judged. */
#include <string.h>

#include "common/json_output.h"
#include "common/terminal.h"
#include "print/system_json.h"
#include "report/report.h"
#include "report/requests_output.h"

enum {
    /* The verdicts fit one screen. JSON and the page have all of them. */
    FULL_VERDICTS = 2,
    BRIEF_VERDICTS = 6,
    DETAILS_MAX = 10,
};

/* Several rules can have one subject, which is named once. */
static bool is_listed(const struct clrpeek_report *answer, size_t index, bool judged)
{
    const struct clrpeek_unchecked *rule = answer->unchecked[index];
    for (size_t i = 0; i < index; i++) {
        if (strcmp(answer->unchecked[i]->subject, rule->subject) == 0)
            return false;
    }
    return rule->was_judged == judged;
}

/* A sentence for the rules that were not judged at all, and one for those judged in part. */
static void print_unchecked(struct cp_sink *out, const struct clrpeek_report *answer)
{
    const char *space = "";
    for (int judged = 0; judged <= 1; judged++) {
        size_t listed = 0;
        for (size_t i = 0; i < answer->unchecked_count; i++) {
            if (!is_listed(answer, i, judged))
                continue;
            if (listed++ == 0)
                cp_print(out, "%s%s: ", space, judged ? "Checked only in part" : "Not checked");
            cp_print(out, "%s%s", listed > 1 ? ", " : "", answer->unchecked[i]->subject);
        }
        if (listed) {
            cp_print(out, ".");
            space = " ";
        }
    }
}

static void print_verdict(struct cp_sink *out, const struct clrpeek_verdict *verdict, bool is_full)
{
    print_styled(out, verdict->is_finding ? STYLE_ALERT : STYLE_HEADING, "%s", verdict->text);
    cp_print(out, "\n");
    size_t shown = is_full ? rows_shown(verdict->detail_count, DETAILS_MAX) : 0;
    for (size_t i = 0; i < shown; i++)
        cp_print(out, "  %s\n", verdict->details[i]);
    if (is_full && shown < verdict->detail_count)
        cp_print(out, "  ... %zu more line%s in --json and --html\n", verdict->detail_count - shown,
                 cp_plural(verdict->detail_count - shown));
    if (is_full && verdict->advice) {
        print_styled(out, STYLE_EMPHASIS, "  Next: ");
        cp_print(out, "%s\n", verdict->advice);
    }
}

void verdicts_print(struct cp_sink *out, const struct clrpeek_report *answer)
{
    size_t shown = rows_shown(answer->verdict_count, BRIEF_VERDICTS);
    for (size_t i = 0; i < shown; i++) {
        if (i <= FULL_VERDICTS)
            cp_print(out, "\n");
        print_verdict(out, answer->verdicts[i], i < FULL_VERDICTS);
    }
    if (shown < answer->verdict_count)
        cp_print(out, "... %zu more in --json and --html\n", answer->verdict_count - shown);
    if (answer->note_count || answer->unchecked_count)
        cp_print(out, "\n");
    for (size_t i = 0; i < rows_shown(answer->note_count, BRIEF_VERDICTS); i++) {
        print_styled(out, STYLE_FAINT, "Note: ");
        cp_print(out, "%s\n", answer->notes[i]->text);
    }
    if (answer->unchecked_count) {
        print_unchecked(out, answer);
        cp_print(out, "\n");
    }
}

static uint64_t object_of(const struct clrpeek_evidence *evidence)
{
    if (evidence->suspect)
        return evidence->suspect->object;
    if (evidence->chain)
        return evidence->chain->frame_count ? evidence->chain->objects[0] : 0;
    return evidence->wait ? evidence->wait->object : 0;
}

static json_t *evidence_value(const struct clrpeek_evidence *evidence)
{
    json_t *object = json_object();
    put(object, "role", json_string(evidence->role == CLRPEEK_EVIDENCE_LEAD ? "lead" : "cause"));
    put(object, "count", number_value(evidence->count));
    put(object, "tid", evidence->thread ? json_integer(evidence->thread->tid) : NULL);
    put(object, "frame", place_value(evidence->frame));
    put(object, "object", nonzero_address_value(object_of(evidence)));
    put(object, "type",
        text_value(evidence->suspect ? evidence->suspect->type
                   : evidence->type  ? evidence->type->name
                                     : NULL));
    put(object, "holder", evidence->suspect ? text_value(evidence->suspect->holder) : NULL);
    put(object, "wait", stall_value(evidence->stall));
    put(object, "pool", connection_pool_value(evidence->pool));
    put(object, "descriptor",
        evidence->descriptor ? cp_descriptor_value(evidence->descriptor) : NULL);
    put(object, "hoard", hoard_value(evidence->hoard));
    put(object, "growth", growth_value(evidence->growth));
    put(object, "group", counted_value(evidence->tally));
    put(object, "blocks", blocks_value(evidence->blocks));
    return object;
}

static json_t *verdict_value(const struct clrpeek_verdict *verdict)
{
    json_t *object = json_object(), *details = json_array(), *evidence = json_array();
    for (size_t i = 0; i < verdict->detail_count; i++)
        json_array_append_new(details, text_value(verdict->details[i]));
    for (size_t i = 0; i < verdict->evidence_count; i++)
        json_array_append_new(evidence, evidence_value(verdict->evidence[i]));
    put(object, "kind", text_value(verdict->kind));
    put(object, "text", text_value(verdict->text));
    put(object, "tid", nonzero_value((uint64_t)verdict->tid));
    put(object, "uncertain", flag_value(verdict->is_uncertain));
    put(object, "details", details);
    put(object, "advice", text_value(verdict->advice));
    put(object, "evidence", evidence);
    return object;
}

static json_t *unchecked_value(const struct clrpeek_unchecked *rule)
{
    json_t *object = json_object();
    put(object, "kind", text_value(rule->kind));
    put(object, "subject", text_value(rule->subject));
    put(object, "judged", json_boolean(rule->was_judged));
    return object;
}

static json_t *collecting_value(const struct clrpeek_collecting *collecting)
{
    if (!collecting)
        return NULL;
    json_t *object = json_object();
    put(object, "count", number_value(collecting->count));
    put(object, "full", number_value(collecting->full_count));
    put(object, "paused_percent",
        collecting->has_pauses ? number_value(collecting->paused_percent) : NULL);
    put(object, "allocated_bytes_per_second",
        nonzero_value(collecting->allocated_bytes_per_second));
    return object;
}

void verdicts_write_json(struct cp_sink *out, const struct clrpeek_report *answer)
{
    cp_json_begin_list(out, "verdicts");
    for (size_t i = 0; i < answer->verdict_count; i++)
        cp_json_add_item(out, verdict_value(answer->verdicts[i]));
    cp_json_end_list(out);
    cp_json_begin_list(out, "notes");
    for (size_t i = 0; i < answer->note_count; i++)
        cp_json_add_item(out, verdict_value(answer->notes[i]));
    cp_json_end_list(out);
    cp_json_add(out, "watched_ms", nonzero_value(answer->watched_ms));
    cp_json_add(out, "collections", collecting_value(answer->collecting));
    cp_json_begin_list(out, "unchecked");
    for (size_t i = 0; i < answer->unchecked_count; i++)
        cp_json_add_item(out, unchecked_value(answer->unchecked[i]));
    cp_json_end_list(out);
}

void verdicts_write_html(struct cp_sink *out, const struct clrpeek_report *answer)
{
    for (size_t i = 0; i < answer->verdict_count; i++) {
        const struct clrpeek_verdict *verdict = answer->verdicts[i];
        cp_sink_printf(out, "<article class=\"verdict %s\">", verdict->kind);
        cp_print_element(out, "h3", "", "%s", verdict->text);
        for (size_t j = 0; j < verdict->detail_count; j++)
            cp_print_element(out, "p", "", "%s", verdict->details[j]);
        if (verdict->advice)
            cp_print_element(out, "p", "class=advice", "%s", verdict->advice);
        cp_sink_put(out, "</article>\n");
    }
    for (size_t i = 0; i < answer->note_count; i++)
        cp_print_element(out, "p", "class=note", "%s", answer->notes[i]->text);
    if (answer->unchecked_count) {
        cp_sink_put(out, "<p class=warning>");
        print_unchecked(out, answer);
        cp_sink_put(out, "</p>\n");
    }
}
