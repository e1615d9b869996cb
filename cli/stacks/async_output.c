#include "stacks/async_output.h"

#include <inttypes.h>
#include <string.h>

#include "common/json_output.h"
#include "common/support.h"
#include "common/terminal.h"
#include "print/phrases.h"
#include "stacks/stack_json.h"
#include "stacks/stack_text.h"

static const char *const AWAIT_NAMES[] = {
    [CLRPEEK_AWAIT_OTHER] = "other",
    [CLRPEEK_AWAIT_DELAY] = "delay",
    [CLRPEEK_AWAIT_SEMAPHORE] = "semaphore",
    [CLRPEEK_AWAIT_COMPLETION_SOURCE] = "completion-source",
    [CLRPEEK_AWAIT_CHANNEL] = "channel",
    [CLRPEEK_AWAIT_SOCKET] = "socket",
    [CLRPEEK_AWAIT_PIPE] = "pipe",
    [CLRPEEK_AWAIT_RUNNING_WORK] = "running-work",
    [CLRPEEK_AWAIT_QUEUED_WORK] = "queued-work",
    [CLRPEEK_AWAIT_UNSTARTED_WORK] = "unstarted-work",
    [CLRPEEK_AWAIT_THREAD] = "thread",
    [CLRPEEK_AWAIT_NOTHING] = "nothing",
    [CLRPEEK_AWAIT_CYCLE] = "cycle",
};

static bool matches(const struct clrpeek_chain *chain, const char *match)
{
    for (size_t i = 0; match && i < chain->frame_count; i++) {
        if (chain->frames[i]->method && strcasestr(chain->frames[i]->method, match))
            return true;
    }
    return !match;
}

static void print_chain(struct cp_sink *out, const struct clrpeek_chain *chain,
                        bool folds_libraries)
{
    char *awaited = required(cp_awaited_words(chain));
    cp_print(out, "\n");
    print_styled(out, chain->deadlock ? STYLE_ALERT : STYLE_HEADING, "%s chain%s for %s",
                 cp_count_text(chain->count).text, chain->count == 1 ? " waits" : "s wait",
                 awaited);
    print_styled(out, STYLE_FAINT, " (%s at 0x%" PRIx64 ")", chain->count == 1 ? "it is" : "one is",
                 chain->objects[0]);
    if (chain->flags & CLRPEEK_CHAIN_OMITS_BRANCHES)
        print_styled(out, STYLE_ALERT, "  [other branches are left out]");
    cp_print(out, "\n");
    free(awaited);
    for (size_t i = 0; i < chain->frame_count;) {
        size_t folded = fold_recursion(out, chain->frames, chain->frame_count, i);
        if (!folded && folds_libraries)
            folded = fold_libraries(out, chain->frames, chain->frame_count, i);
        if (!folded) {
            cp_print(out, "    ");
            print_frame_line(out, chain->frames[i], false);
        }
        i += folded ? folded : 1;
    }
}

/* Where each line has one kind of chain, the chains below say the same. */
static void print_places(struct cp_sink *out, const struct clrpeek_chains *chains, size_t top)
{
    enum {
        FEW_CHAINS = 4
    };
    if (chains->chain_count <= FEW_CHAINS || chains->place_count == chains->chain_count)
        return;
    for (size_t i = 0; i < chains->place_count && (i < top || !top); i++) {
        cp_print(out, "%10s in ", cp_count_text(chains->places[i]->count).text);
        print_frame_line(out, chains->places[i]->frame, false);
    }
}

static void write_places(struct cp_sink *out, const struct clrpeek_chains *chains, size_t top)
{
    cp_json_begin_list(out, "places");
    for (size_t i = 0; i < chains->place_count && (i < top || !top); i++) {
        json_t *place = json_object();
        put(place, "count", number_value(chains->places[i]->count));
        put(place, "frame", place_value(chains->places[i]->frame));
        cp_json_add_item(out, place);
    }
    cp_json_end_list(out);
}

void chains_print(struct cp_sink *out, const struct clrpeek_chains *chains,
                  struct chain_choice choice)
{
    cp_print(out, "\n");
    print_styled(out, STYLE_HEADING, "Found %s pending async method%s",
                 chains->method_count ? cp_count_text(chains->method_count).text : "no",
                 cp_plural(chains->method_count));
    cp_print(out, "\n");
    if (!choice.match)
        print_places(out, chains, choice.top);
    size_t matched = 0;
    for (size_t i = 0; i < chains->chain_count; i++) {
        if (matches(chains->chains[i], choice.match) && (++matched <= choice.top || !choice.top))
            print_chain(out, chains->chains[i], choice.folds_libraries);
    }
    if (choice.top && matched > choice.top)
        cp_print(out, "\nThese are the first %zu of %s kinds of chain; --top 0 lists all.\n",
                 choice.top, cp_count_text(matched).text);
    else if (!matched && chains->chain_count)
        cp_print(out, "\nNo chain has a method that matches.\n");
}

static void write_chain(struct cp_sink *out, const struct clrpeek_chain *chain)
{
    json_t *object = json_object(), *awaits = json_object();
    put(awaits, "kind", text_value(AWAIT_NAMES[chain->await_kind]));
    put(awaits, "type", text_value(chain->awaited_type));
    put(awaits, "method", text_value(chain->awaited_method));
    put(awaits, "object", chain->awaited_object ? address_value(chain->awaited_object) : NULL);
    put(object, "count", number_value(chain->count));
    put(object, "awaits", awaits);
    put(object, "omits_branches", flag_value(chain->flags & CLRPEEK_CHAIN_OMITS_BRANCHES));
    if (chain->deadlock) {
        bool is_certain = chain->deadlock == CLRPEEK_DEADLOCK_CERTAIN;
        put(object, "deadlock", json_string(is_certain ? "certain" : "possible"));
    }
    cp_json_begin_object(out, NULL, object);
    cp_json_begin_list(out, "frames");
    for (size_t i = 0; i < chain->frame_count; i++) {
        json_t *frame = place_value(chain->frames[i]);
        put(frame, "object", address_value(chain->objects[i]));
        cp_json_add_item(out, frame);
    }
    cp_json_end_list(out);
    cp_json_end_object(out);
}

void chains_write_json(struct cp_sink *out, const struct clrpeek_chains *chains,
                       struct chain_choice choice)
{
    cp_json_add(out, "pending_methods", number_value(chains->method_count));
    write_places(out, chains, choice.top);
    cp_json_begin_list(out, "chains");
    for (size_t i = 0, matched = 0; i < chains->chain_count; i++) {
        if (matches(chains->chains[i], choice.match) && (++matched <= choice.top || !choice.top))
            write_chain(out, chains->chains[i]);
    }
    cp_json_end_list(out);
}
