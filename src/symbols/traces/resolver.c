#include "symbols/traces/resolver.h"

#include "base/unicode.h"
#include "symbols/traces/hash.h"
#include "symbols/traces/locate.h"

enum {
    ANSWER_BYTES_MAX = 4 * 1024 * 1024
};

static const char OTHERS[] = " or elsewhere";

struct answer {
    struct cp_name_part frame;
    struct cp_name_part location; /* ends with OTHERS, which is cut off unless it applies */
    bool has_several, has_others, in_state_machine, is_async_start, lacks_offsets;
};

void cp_resolver_init(struct cp_resolver *resolver, const char *folder)
{
    *resolver = (struct cp_resolver){0};
    cp_store_init(&resolver->store, folder);
}

static void forget_answers(struct cp_resolver *resolver)
{
    cp_map_deinit(&resolver->answers);
    cp_arena_deinit(&resolver->answer_arena);
    resolver->answer_bytes = 0;
}

void cp_resolver_deinit(struct cp_resolver *resolver)
{
    forget_answers(resolver);
    cp_store_deinit(&resolver->store);
    cp_notes_deinit(&resolver->notes);
}

void cp_resolver_refresh(struct cp_resolver *resolver)
{
    /* There may be many files, so they are looked at once a second at most. */
    time_t now = time(NULL);
    bool changed = cp_file_watch_check(&resolver->store.watch, NULL) ||
                   cp_store_listing_changed(&resolver->store) ||
                   (now != resolver->files_checked && cp_store_files_changed(&resolver->store));
    resolver->files_checked = now;
    if (!changed)
        return;
    const char *folder = resolver->store.path;
    forget_answers(resolver);
    cp_store_deinit(&resolver->store);
    cp_store_init(&resolver->store, folder);
}

/* Valid UTF-8, without the C1 controls and the characters that break or reorder a line. */
static bool is_harmless_utf8(const char *text)
{
    for (size_t size; *text; text += size) {
        uint32_t character;
        size = cp_utf8_decode(text, &character);
        if (!size || (size > 1 && cp_acts_on_terminal(character)))
            return false;
    }
    return true;
}

static void append_path(struct cp_text *text, const char *path)
{
    bool harmless = is_harmless_utf8(path);
    while (*path && !text->failed) {
        size_t plain = 0;
        for (uint8_t byte;
             byte = (uint8_t)path[plain], byte >= 0x80 ? harmless : byte >= ' ' && byte != 0x7f;)
            plain++;
        cp_text_append_bytes(text, path, plain);
        path += plain;
        if (*path)
            cp_text_printf(text, "\\x%02x", (uint8_t)*path++);
    }
}

/* As the frame's own runtime writes a location that it knows. */
static void append_places(struct cp_text *text, const struct cp_places *places,
                          enum cp_frame_form form)
{
    for (size_t i = 0; i < places->count; i++) {
        cp_text_append(text, i ? " or " : "");
        append_path(text, places->lines[i].file);
        cp_text_printf(text, form == CP_FRAME_DOTNET ? ":line %u" : ":%u", places->lines[i].line);
    }
    cp_text_append(text, places->count ? OTHERS : "");
}

static bool contains(struct cp_name_part text, const char *word)
{
    return memmem(text.start, text.length, word, strlen(word));
}

static struct cp_name_part keep(struct cp_resolver *resolver, const char *text, size_t length)
{
    resolver->answer_bytes += length;
    const char *copy = length ? cp_arena_copy(&resolver->answer_arena, text, length) : "";
    resolver->out_of_memory |= !copy;
    return (struct cp_name_part){copy, copy ? length : 0};
}

static const struct answer *work_out(struct cp_resolver *resolver,
                                     const struct cp_frame_text *frame, uint64_t key)
{
    if (resolver->answer_bytes > ANSWER_BYTES_MAX)
        forget_answers(resolver);
    struct cp_places places = cp_locate_frame(&resolver->store, frame, &resolver->notes);
    /* A frame whose other candidates were lost would look more certain than it is. */
    if (cp_file_watch_check(&resolver->store.watch, NULL)) {
        cp_file_watch_report(&resolver->store.watch, &resolver->notes);
        places = (struct cp_places){0};
    }
    CP_AUTO_TEXT struct cp_text location = {0};
    append_places(&location, &places, frame->form);

    struct answer *answer = cp_arena_new(&resolver->answer_arena, struct answer, 1);
    resolver->out_of_memory |=
        resolver->store.out_of_memory || !answer || !cp_map_put(&resolver->answers, key, answer);
    if (!answer)
        return NULL;
    resolver->answer_bytes += sizeof(*answer);
    *answer = (struct answer){
        .frame = keep(resolver, frame->whole.start, frame->whole.length),
        .location = keep(resolver, location.data, location.failed ? 0 : location.length),
        .has_several = places.count > 1,
        .has_others = places.has_others,
        .in_state_machine = places.in_state_machine,
        .is_async_start = contains(frame->name, "MethodBuilder") && contains(frame->name, ".Start"),
        .lacks_offsets =
            places.lacks_offsets || cp_name_is(frame->name, "System.Environment.get_StackTrace"),
    };
    return answer;
}

/* Eight bytes at a step: cp_hash_bytes would take longer than all else that a frame needs. */
static uint64_t hash_text(struct cp_name_part text)
{
    uint64_t hash = text.length, word;
    for (size_t i = 0; i + sizeof(word) <= text.length; i += sizeof(word)) {
        memcpy(&word, text.start + i, sizeof(word));
        hash = cp_hash_mix(hash + word);
    }
    /* No frame is shorter than a word. */
    memcpy(&word, text.start + text.length - sizeof(word), sizeof(word));
    return cp_hash_mix(hash + word);
}

static const struct answer *answer_for(struct cp_resolver *resolver,
                                       const struct cp_frame_text *frame)
{
    uint64_t key = hash_text(frame->whole);
    const struct answer *answer = cp_map_get(&resolver->answers, key);
    if (answer && answer->frame.length == frame->whole.length &&
        memcmp(answer->frame.start, frame->whole.start, frame->whole.length) == 0)
        return answer;
    return work_out(resolver, frame, key);
}

struct cp_name_part cp_resolve_frame(struct cp_resolver *resolver,
                                     const struct cp_frame_text *frame, uint64_t line_number)
{
    const struct answer *answer = answer_for(resolver, frame);
    if (!answer)
        return (struct cp_name_part){0};
    bool same_trace = line_number - resolver->last_line_number <= 1;
    resolver->last_line_number = line_number;
    resolver->frame_count++;

    /* Without --debug, Mono gives each frame of a running thread's stack the offset 0. */
    resolver->in_trace_without_offsets =
        frame->form == CP_FRAME_MONO_IL && !frame->offset &&
        ((same_trace && resolver->in_trace_without_offsets) || answer->lacks_offsets);

    /* An async method's own code only starts its state machine, and has no line. Its frame reads
     * just like one of the state machine, but follows that of a builder's Start. */
    bool is_starter = answer->in_state_machine && resolver->after_async_start;
    resolver->after_async_start = answer->is_async_start;
    if (is_starter || !answer->location.length)
        return (struct cp_name_part){0};

    struct cp_name_part location = answer->location;
    bool has_others = answer->has_others || resolver->in_trace_without_offsets;
    location.length -= has_others ? 0 : strlen(OTHERS);
    resolver->resolved_count++;
    resolver->uncertain_count += has_others || answer->has_several;
    return location;
}
