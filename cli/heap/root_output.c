#include "heap/root_output.h"

#include <inttypes.h>

#include "common/support.h"
#include "common/terminal.h"
#include "print/phrases.h"

static const char *const kind_names[] = {
    [CLRPEEK_ROOT_STACK] = "stack",
    [CLRPEEK_ROOT_STATIC] = "static",
    [CLRPEEK_ROOT_THREAD_STATIC] = "thread-static",
    [CLRPEEK_ROOT_HANDLE] = "handle",
    [CLRPEEK_ROOT_FINALIZER] = "finalizer",
    [CLRPEEK_ROOT_RUNTIME] = "runtime",
};

static const struct {
    uint32_t bit;
    const char *name;
} frame_kinds[] = {
    {CLRPEEK_ROOT_IN_MANAGED, "managed"},
    {CLRPEEK_ROOT_IN_ACTIVE, "active"},
    {CLRPEEK_ROOT_IN_FUNCLET, "funclet"},
    {CLRPEEK_ROOT_IN_FILTER, "filter"},
    {CLRPEEK_ROOT_IN_PARENT_OF_FUNCLET, "parent-of-funclet"},
    {CLRPEEK_ROOT_IN_HIJACKED, "hijacked"},
    {CLRPEEK_ROOT_IN_FAULTED, "faulted"},
    {CLRPEEK_ROOT_IN_GC_FRAME, "GCFrame"},
    {CLRPEEK_ROOT_IN_EXCEPTION_TRACKER, "exception-tracker"},
};

static json_t *frame_kinds_value(const struct clrpeek_root *root)
{
    if (!root->frame_kinds && !root->transition)
        return NULL;
    json_t *names = json_array();
    for (size_t i = 0; i < COUNT_OF(frame_kinds); i++) {
        if (root->frame_kinds & frame_kinds[i].bit)
            json_array_append_new(names, text_value(frame_kinds[i].name));
    }
    if (root->transition)
        json_array_append_new(names, text_value(root->transition));
    return names;
}

json_t *root_value(const struct clrpeek_root *root)
{
    json_t *object = json_object();
    put(object, "kind", text_value(kind_names[root->kind]));
    put(object, "name", text_value(root->name));
    put(object, "origin", text_value(cp_origin_name(root->origin)));
    put(object, "handle_kind", text_value(root->handle_kind));
    put(object, "object", nonzero_address_value(root->object));
    put(object, "value", root->value != root->object ? address_value(root->value) : NULL);
    put(object, "type", text_value(root->type));
    put(object, "dependent", nonzero_address_value(root->dependent));
    put(object, "dependent_type", text_value(root->dependent_type));
    put(object, "slot", nonzero_address_value(root->slot));
    put(object, "register", text_value(root->register_name));
    put(object, "holder", nonzero_address_value(root->holder));
    put(object, "tid", nonzero_value((uint64_t)root->tid));
    if (root->frame) {
        put(object, "method", text_value(root->frame->method));
        put(object, "file", text_value(root->frame->file));
        put(object, "line", nonzero_value(root->frame->line));
        put(object, "line_uncertain", flag_value(root->frame->line && root->frame->line_problem));
        put(object, "line_problem", text_value(root->frame->line_problem));
        put(object, "pc", address_value(root->frame->pc));
        put(object, "sp", address_value(root->frame->sp));
    }
    put(object, "frame_kinds", frame_kinds_value(root));
    put(object, "interior", json_boolean(root->flags & CLRPEEK_ROOT_INTERIOR));
    put(object, "pinned", json_boolean(root->flags & CLRPEEK_ROOT_PINNED));
    put(object, "conservative", json_boolean(root->flags & CLRPEEK_ROOT_CONSERVATIVE));
    put(object, "uncertain", flag_value(root->flags & CLRPEEK_ROOT_UNCERTAIN));
    put(object, "weak", flag_value(root->flags & CLRPEEK_ROOT_WEAK));
    put(object, "collectible", flag_value(root->flags & CLRPEEK_ROOT_COLLECTIBLE));
    return object;
}

void print_root_frame(struct cp_sink *out, const struct clrpeek_root *root)
{
    const struct clrpeek_frame *frame = root->frame;
    if (frame && frame->method)
        print_styled(out, frame->origin == CLRPEEK_ORIGIN_USER ? STYLE_EMPHASIS : STYLE_PLAIN, "%s",
                     frame->method);
    else if (root->transition)
        print_styled(out, STYLE_FAINT, "[%s]", root->transition);
    else if (root->frame_kinds & CLRPEEK_ROOT_IN_EXCEPTION_TRACKER)
        print_styled(out, STYLE_FAINT, "[exception in flight]");
    else if (frame)
        print_styled(out, STYLE_FAINT, "[code at 0x%" PRIx64 "]", frame->pc);
    else
        print_styled(out, STYLE_FAINT, root->kind == CLRPEEK_ROOT_STACK ? "[stack]" : "[runtime]");

    if (frame && frame->method && root->transition)
        print_styled(out, STYLE_FAINT, "  [%s]", root->transition);
    if (frame && (frame->flags & CLRPEEK_FRAME_FUNCLET))
        print_styled(out, STYLE_FAINT, "  [handler]");
    if (frame && frame->file) {
        cp_print(out, "  at ");
        print_styled(out, STYLE_LOCATION, "%s:%" PRIu32, frame->file, frame->line);
    }
    if (frame && frame->line_problem)
        print_styled(out, STYLE_ALERT, frame->line ? "  [uncertain line]" : "  [no line]");
}

void print_root_title(struct cp_sink *out, const struct clrpeek_root *root)
{
    const char *name = root->name ? root->name : "<unnamed>";
    if (root->kind == CLRPEEK_ROOT_STATIC || root->kind == CLRPEEK_ROOT_THREAD_STATIC) {
        cp_print(out, "%s", root->kind == CLRPEEK_ROOT_STATIC ? "static " : "thread static ");
        print_styled(out, STYLE_EMPHASIS, "%s", name);
    } else if (root->kind == CLRPEEK_ROOT_HANDLE) {
        cp_print(out, "%s handle", root->handle_kind);
    } else if (root->kind == CLRPEEK_ROOT_FINALIZER) {
        cp_print(out, "the finalizer queue");
    } else if (root->kind == CLRPEEK_ROOT_RUNTIME && root->name) {
        cp_print(out, "the runtime (%s)", name);
    } else {
        print_root_frame(out, root);
    }

    if (root->tid)
        cp_print(out, " in thread %d", root->tid);
    if (root->thread_name)
        cp_print(out, " \"%s\"", root->thread_name);
}
