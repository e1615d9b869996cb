#include <inttypes.h>

#include "common/terminal.h"
#include "records/records.h"

static void print_native(struct cp_sink *out, const struct clrpeek_frame *frame)
{
    if (frame->flags & CLRPEEK_FRAME_SIGNAL)
        print_styled(out, STYLE_FAINT, "<signal handler called>");
    else if (frame->method)
        cp_print(out, "%s", frame->method);
    else if (frame->module)
        print_styled(out, STYLE_FAINT, "%s+0x%" PRIx64, frame->module, frame->module_offset);
    else
        print_styled(out, STYLE_FAINT, "0x%" PRIx64, frame->pc);
    if (frame->method && frame->module && !frame->file)
        print_styled(out, STYLE_FAINT, "  in %s", frame->module);
}

static void print_managed(struct cp_sink *out, const struct clrpeek_frame *frame)
{
    const char *method = frame->actual_method ? frame->actual_method : frame->method;
    if (method)
        print_styled(out, frame->origin == CLRPEEK_ORIGIN_USER ? STYLE_EMPHASIS : STYLE_PLAIN, "%s",
                     method);
    else if (frame->module)
        cp_print(out, "%s!0x%08" PRIx32, frame->module, frame->token);
    else
        cp_print(out, "<managed code at 0x%" PRIx64 ">", frame->pc);
    if (frame->flags & CLRPEEK_FRAME_INLINED)
        print_styled(out, STYLE_FAINT, "  [inlined]");
    if (frame->flags & CLRPEEK_FRAME_AWAITING)
        print_styled(out, STYLE_FAINT, "  [awaiting]");
    if (frame->flags & CLRPEEK_FRAME_FUNCLET)
        print_styled(out, STYLE_FAINT, "  [handler]");
    if (frame->kind == CLRPEEK_FRAME_INTERPRETED)
        print_styled(out, STYLE_FAINT, "  [interpreted]");
    if (frame->transition)
        print_styled(out, STYLE_FAINT, "  [%s]", frame->transition);
}

static void print_transition(struct cp_sink *out, const struct clrpeek_frame *frame)
{
    if (frame->method)
        cp_print(out, "%s  ", frame->method);
    print_styled(out, STYLE_FAINT, "[%s]", frame->transition ? frame->transition : "runtime");
}

static void print_stub(struct cp_sink *out, const struct clrpeek_frame *frame)
{
    const char *name = frame->method ? frame->method : frame->transition;
    print_styled(out, STYLE_FAINT, "<stub%s%s>", name ? ": " : "", name ? name : "");
}

void print_frame_line(struct cp_sink *out, const struct clrpeek_frame *frame, bool detailed)
{
    if (detailed)
        print_styled(out, STYLE_FAINT, "sp %012" PRIx64 "  pc %012" PRIx64 "  ", frame->sp,
                     frame->pc);

    if (frame->kind == CLRPEEK_FRAME_NATIVE)
        print_native(out, frame);
    else if (frame->kind == CLRPEEK_FRAME_RUNTIME)
        print_transition(out, frame);
    else if (frame->kind == CLRPEEK_FRAME_TRAMPOLINE)
        print_stub(out, frame);
    else if (frame->kind == CLRPEEK_FRAME_DEBUGGER_INVOKE)
        print_styled(out, STYLE_FAINT, "<called by a debugger>");
    else if (frame->kind == CLRPEEK_FRAME_INTERPRETER_TO_MANAGED)
        print_styled(out, STYLE_FAINT, "<called by the interpreter>");
    else
        print_managed(out, frame);

    if (detailed && frame->il_offset != CLRPEEK_NO_OFFSET)
        print_styled(out, STYLE_FAINT, "  IL_%04" PRIx32, frame->il_offset);
    if (frame->file) {
        cp_print(out, "  at ");
        print_styled(out, STYLE_LOCATION, "%s:%" PRIu32, frame->file, frame->line);
    }
    if (frame->line_problem)
        print_styled(out, STYLE_ALERT, "  [%s: %s]", frame->line ? "uncertain line" : "no line",
                     frame->line_problem);
    cp_print(out, "\n");
}
