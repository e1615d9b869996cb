#include "stacks/async_output.h"

#include <inttypes.h>
#include <string.h>

#include "common/json_output.h"
#include "common/support.h"
#include "common/terminal.h"
#include "stacks/stack_json.h"
#include "stacks/stack_text.h"

static const struct {
    const char *name, *phrase;
} KINDS[] = {
    [CLRPEEK_AWAIT_OTHER] = {"other", "something unknown"},
    [CLRPEEK_AWAIT_DELAY] = {"delay", "Task.Delay"},
    [CLRPEEK_AWAIT_SEMAPHORE] = {"semaphore", "a SemaphoreSlim"},
    [CLRPEEK_AWAIT_COMPLETION_SOURCE] = {"completion-source",
                                         "a TaskCompletionSource that has not been set"},
    [CLRPEEK_AWAIT_CHANNEL] = {"channel", "a channel"},
    [CLRPEEK_AWAIT_SOCKET] = {"socket", "a socket"},
    [CLRPEEK_AWAIT_PIPE] = {"pipe", "a pipe"},
    [CLRPEEK_AWAIT_RUNNING_WORK] = {"running-work", "a task that a thread is running"},
    [CLRPEEK_AWAIT_QUEUED_WORK] = {"queued-work", "a task that is queued for a thread"},
    [CLRPEEK_AWAIT_UNSTARTED_WORK] = {"unstarted-work", "a task that has not been started"},
    [CLRPEEK_AWAIT_THREAD] = {"thread", "a thread to resume on: the await itself is over"},
    [CLRPEEK_AWAIT_NOTHING] = {"nothing", "the innermost method, which a thread is running"},
    [CLRPEEK_AWAIT_CYCLE] = {"cycle", "itself: these methods await one another"},
};

char *awaited_phrase(const struct clrpeek_chain *chain)
{
    const char *phrase = KINDS[chain->await_kind].phrase;
    if (chain->await_kind == CLRPEEK_AWAIT_OTHER && chain->awaited_type)
        phrase = chain->awaited_type;
    return chain->awaited_method ? format_text("%s, %s", phrase, chain->awaited_method)
                                 : format_text("%s", phrase);
}

bool chain_is_deadlocked(const struct clrpeek_chain *chain)
{
    for (size_t i = 0; i < chain->frame_count; i++) {
        const char *join = chain->frames[i]->transition;
        if (join && (strcmp(join, "Task.WhenAny") == 0 || strcmp(join, "Task.WaitAsync") == 0))
            return false;
    }
    return chain->await_kind == CLRPEEK_AWAIT_CYCLE;
}

static bool matches(const struct clrpeek_chain *chain, const char *match)
{
    for (size_t i = 0; match && i < chain->frame_count; i++) {
        if (chain->frames[i]->method && strcasestr(chain->frames[i]->method, match))
            return true;
    }
    return !match;
}

static void print_chain(const struct clrpeek_chain *chain)
{
    char *awaited = awaited_phrase(chain);
    putchar('\n');
    print_styled(chain_is_deadlocked(chain) ? STYLE_ALERT : STYLE_HEADING, "%s chain%s for %s",
                 count_text(chain->count).text, chain->count == 1 ? " waits" : "s wait", awaited);
    print_styled(STYLE_FAINT, " (%s at 0x%" PRIx64 ")", chain->count == 1 ? "it is" : "one is",
                 chain->objects[0]);
    putchar('\n');
    free(awaited);
    for (size_t i = 0; i < chain->frame_count;) {
        size_t folded = fold_recursion(chain->frames, chain->frame_count, i);
        if (!folded) {
            fputs("    ", stdout);
            print_frame_line(chain->frames[i], false);
        }
        i += folded ? folded : 1;
    }
}

void chains_print(const struct clrpeek_chains *chains, struct chain_choice choice)
{
    putchar('\n');
    print_styled(STYLE_HEADING, "Found %s pending async method%s",
                 chains->method_count ? count_text(chains->method_count).text : "no",
                 plural(chains->method_count));
    putchar('\n');
    size_t matched = 0;
    for (size_t i = 0; i < chains->chain_count; i++) {
        if (matches(chains->chains[i], choice.match) && (++matched <= choice.top || !choice.top))
            print_chain(chains->chains[i]);
    }
    if (choice.top && matched > choice.top)
        printf("\nThese are the first %zu of %s kinds of chain; --top 0 lists all.\n", choice.top,
               count_text(matched).text);
    else if (!matched && chains->chain_count)
        puts("\nNo chain has a method that matches.");
}

static void write_chain(const struct clrpeek_chain *chain)
{
    json_t *object = json_object(), *awaits = json_object();
    put(awaits, "kind", text_value(KINDS[chain->await_kind].name));
    put(awaits, "type", text_value(chain->awaited_type));
    put(awaits, "method", text_value(chain->awaited_method));
    put(awaits, "object", chain->awaited_object ? address_value(chain->awaited_object) : NULL);
    put(object, "count", number_value(chain->count));
    put(object, "awaits", awaits);
    answer_begin_item_with_list(object, "frames");
    for (size_t i = 0; i < chain->frame_count; i++) {
        json_t *frame = frame_value(chain->frames[i]);
        json_object_del(frame, "pc");
        put(frame, "object", address_value(chain->objects[i]));
        answer_add_item(frame);
    }
    answer_end_item_with_list();
}

void chains_write_json(const struct clrpeek_chains *chains, struct chain_choice choice)
{
    answer_add("pending_methods", number_value(chains->method_count));
    answer_begin_list("chains");
    for (size_t i = 0, matched = 0; i < chains->chain_count; i++) {
        if (matches(chains->chains[i], choice.match) && (++matched <= choice.top || !choice.top))
            write_chain(chains->chains[i]);
    }
    answer_end_list();
}
