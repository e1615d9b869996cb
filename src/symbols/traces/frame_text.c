/* Each location holds a colon. The search stops at colons, and reads backwards from one. */
#include "symbols/traces/frame_text.h"

#include "format/guid.h"

enum {
    WORD_MAX = 32, /* "token" or "in", in any language */
};

/* The text between two pointers. Reading shortens it from one end or the other. */
struct reader {
    const char *start, *end;
};

static struct cp_name_part between(const char *start, const char *end)
{
    return (struct cp_name_part){start, (size_t)(end - start)};
}

static inline bool take_first(struct reader *text, const char *expected)
{
    size_t length = strlen(expected);
    if ((size_t)(text->end - text->start) < length || memcmp(text->start, expected, length) != 0)
        return false;
    text->start += length;
    return true;
}

static inline bool take_last(struct reader *text, const char *expected)
{
    size_t length = strlen(expected);
    if ((size_t)(text->end - text->start) < length ||
        memcmp(text->end - length, expected, length) != 0)
        return false;
    text->end -= length;
    return true;
}

/* More than any base for a character that is no digit. */
static unsigned digit_value(char character)
{
    unsigned digit = (unsigned)character - '0', letter = ((unsigned)character | ('a' ^ 'A')) - 'a';
    return digit < 10 ? digit : letter < 6 ? letter + 10 : UINT8_MAX;
}

static bool take_first_number(struct reader *text, unsigned base, uint32_t *number)
{
    const char *first = text->start;
    uint64_t value = 0;
    while (text->start < text->end && digit_value(*text->start) < base && value <= UINT32_MAX)
        value = value * base + digit_value(*text->start++);
    *number = (uint32_t)value;
    return text->start > first && value <= UINT32_MAX;
}

static struct reader take_last_digits(struct reader *text, unsigned base)
{
    const char *end = text->end;
    while (text->end > text->start && digit_value(text->end[-1]) < base)
        text->end--;
    return (struct reader){text->end, end};
}

static bool take_last_number(struct reader *text, unsigned base, uint32_t *number)
{
    struct reader digits = take_last_digits(text, base);
    return take_first_number(&digits, base, number);
}

/* Takes a word and the space after it. */
static bool take_first_word(struct reader *text)
{
    const char *space = memchr(text->start, ' ', cp_min(WORD_MAX, text->end - text->start));
    if (space)
        text->start = space + 1;
    return space;
}

/* Takes `(...)`, and gives what it holds. */
static bool take_last_parameters(struct reader *text, struct cp_name_part *parameters)
{
    if (!take_last(text, ")"))
        return false;
    const char *end = text->end;
    for (size_t open = 1; open; open--) {
        const char *opening = memrchr(text->start, '(', (size_t)(text->end - text->start));
        if (!opening)
            return false;
        for (const char *at = opening; (at = memchr(at + 1, ')', (size_t)(text->end - at - 1)));)
            open++;
        text->end = opening;
    }
    *parameters = between(text->end + 1, end);
    return true;
}

/* A name starts at the first space before its last dot, not counting those in brackets. */
static bool take_last_name(struct reader *text, struct cp_name_part *name)
{
    static const bool matters[UINT8_MAX + 1] = {
        [0 ... ' '] = true, ['.'] = true, ['<'] = true, ['>'] = true, ['['] = true, [']'] = true};
    const char *at = text->end;
    bool dotted = false;
    for (int open = 0; at > text->start; at--) {
        unsigned char character = (unsigned char)at[-1];
        if (!matters[character])
            continue;
        if (character < ' ' || (character == ' ' && dotted && open <= 0))
            break;
        open += (character == '>' || character == ']') - (character == '<' || character == '[');
        dotted |= character == '.' && open <= 0;
    }
    *name = between(at, text->end);
    text->end = at;
    return dotted;
}

static bool ends_with_wrapper_label(struct reader text)
{
    struct cp_name_part label;
    if (!take_last(&text, " ") || !take_last_parameters(&text, &label))
        return false;
    struct reader words = {label.start, label.start + label.length};
    return take_first(&words, "wrapper ");
}

static bool take_last_id(struct reader *text, struct cp_name_part *id)
{
    if (text->end - text->start < CP_GUID_DIGITS)
        return false;
    text->end -= CP_GUID_DIGITS;
    *id = (struct cp_name_part){text->end, CP_GUID_DIGITS};
    /* Bytes and no branches, so that the compiler checks many at a step. */
    uint8_t strangers = 0;
    for (size_t i = 0; i < CP_GUID_DIGITS; i++) {
        uint8_t character = (uint8_t)text->end[i];
        strangers |=
            ((uint8_t)(character - '0') >= 10) & ((uint8_t)((character | ('a' ^ 'A')) - 'a') >= 6);
    }
    return !strangers;
}

static bool take_mono_ids(struct reader *text, struct cp_frame_text *frame)
{
    if (take_last(text, "filename unknown"))
        return true;
    if (!take_last_id(text, &frame->mvid))
        return false;
    if (!take_last(text, "#"))
        return true;
    frame->aotid = frame->mvid;
    return take_last_id(text, &frame->mvid);
}

static bool take_mono_offset(struct reader *text, struct cp_frame_text *frame)
{
    if (take_last(text, "]")) {
        frame->form = CP_FRAME_MONO_IL;
        return take_last_number(text, 16, &frame->offset) && take_last(text, " [0x");
    }
    frame->form = CP_FRAME_MONO_NATIVE;
    if (!take_last(text, ">") &&
        !(take_last_number(text, 10, &frame->method_index) && take_last(text, "> ")))
        return false;
    if (!take_last_number(text, 16, &frame->offset))
        return false;
    /* The oldest form has no address. */
    if (take_last(text, " + 0x"))
        take_last_digits(text, 16);
    return take_last(text, " <0x");
}

static bool take_mono_ending(struct reader *after)
{
    if (!take_first(after, "0") && !take_first(after, "line 0"))
        return false;
    /* The runtime ends a frame with a space, which stays only if other text follows it. */
    struct reader next = *after;
    if (take_first(&next, " ") &&
        (next.start == next.end || *next.start == '\r' || *next.start == '\n'))
        *after = next;
    return true;
}

static bool read_mono_frame(struct reader before, const char *end, struct cp_frame_text *frame)
{
    if (!take_mono_ids(&before, frame) || !take_last(&before, "<"))
        return false;
    frame->location = between(before.end, end);
    if (!take_last(&before, " in ") || !take_mono_offset(&before, frame) ||
        !take_last_parameters(&before, &frame->parameters))
        return false;
    take_last(&before, " ");
    return take_last_name(&before, &frame->name) && !ends_with_wrapper_label(before);
}

static bool take_dotnet_ending(struct reader *after, struct cp_frame_text *frame)
{
    return take_first_word(after) && take_first(after, "0x") &&
           take_first_number(after, 16, &frame->token) &&
           cp_token_table(frame->token) == CP_TABLE_METHOD && take_first(after, "+0x") &&
           take_first_number(after, 16, &frame->offset);
}

/* Takes the `+MoveNext` of `M(Int32 i)+MoveNext()`, if it is there. */
static void take_iterator_member(struct reader *text, struct cp_frame_text *frame)
{
    const char *plus = text->end;
    while (plus > text->start && plus[-1] != ')' && plus[-1] != ' ')
        plus--;
    struct reader before = {text->start, plus};
    if (plus < text->end && *plus == '+' && take_last_parameters(&before, &frame->parameters)) {
        frame->member = between(plus + 1, text->end);
        *text = before;
    }
}

static bool read_dotnet_frame(struct reader before, const char *end, struct cp_frame_text *frame)
{
    const char *parenthesis = memrchr(before.start, ')', (size_t)(before.end - before.start));
    if (!parenthesis)
        return false;
    struct reader module = {parenthesis + 1, before.end};
    if (!take_first(&module, " ") || !take_first_word(&module) || module.start == module.end)
        return false;
    frame->form = CP_FRAME_DOTNET;
    frame->module = between(module.start, module.end);
    frame->location = between(module.start, end);

    before.end = parenthesis + 1;
    if (!take_last_parameters(&before, &frame->parameters))
        return false;
    if (!frame->parameters.length)
        take_iterator_member(&before, frame);
    return take_last_name(&before, &frame->name);
}

bool cp_frame_text_next(struct cp_name_part *rest, struct cp_frame_text *frame)
{
    const char *floor = rest->start, *end = rest->start + rest->length;
    for (const char *at = floor, *colon;
         at < end && (colon = memchr(at, ':', (size_t)(end - at)));) {
        at = colon + 1;
        struct reader before = {colon - cp_min(CP_FRAME_TEXT_MAX, (size_t)(colon - floor)), colon};
        struct reader after = {at, end};
        bool is_mono = take_last(&before, ">");
        *frame = (struct cp_frame_text){.method_index = CP_NO_METHOD_INDEX};
        if (!(is_mono ? take_mono_ending(&after) : take_dotnet_ending(&after, frame)))
            continue;
        if (is_mono ? read_mono_frame(before, after.start, frame)
                    : read_dotnet_frame(before, after.start, frame)) {
            frame->whole = between(frame->name.start, after.start);
            *rest = between(after.start, end);
            return true;
        }
        /* No frame reaches back over another's ending, so no text is read backwards twice. */
        floor = at = after.start;
    }
    return false;
}
