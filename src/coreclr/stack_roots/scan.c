#include "coreclr/stack_roots/scan.h"

/* Above the usual size of a whole stack. */
static const uint64_t GUESSED_SIZE_MAX = 64 << 20;
static const uint32_t GUESSED = CLRPEEK_ROOT_INTERIOR | CLRPEEK_ROOT_CONSERVATIVE;

static void report(struct cp_clr_scan *scan, const struct cp_root *root)
{
    bool is_local = (root->flags & CLRPEEK_ROOT_INTERIOR) &&
                    cp_range_contains(scan->thread->stack, root->value);
    if (root->value && !is_local && !scan->status)
        scan->status = scan->visit(scan->context, root);
}

void cp_clr_report_slot(struct cp_clr_scan *scan, uint64_t slot, uint32_t flags)
{
    struct cp_layout_reader reader = clr_reader(scan->clr);
    struct cp_root root = scan->origin;
    root.flags = flags;
    root.slot = slot;
    root.value = layout_pointer(&reader, slot);
    if (cp_clr_scan_check(scan, &reader, "a reference"))
        report(scan, &root);
}

void cp_clr_report_register(struct cp_clr_scan *scan, const struct cp_registers *registers,
                            unsigned number, uint32_t flags)
{
    if (!cp_register_known(registers, number)) {
        struct clrpeek_error error;
        cp_error_set(&error, CLRPEEK_NOT_FOUND, "a register that holds a reference was lost");
        cp_clr_scan_gap(scan, &error);
        return;
    }
    struct cp_root root = scan->origin;
    root.flags = flags;
    root.slot = registers->saved_at[number];
    root.value = registers->value[number];
    root.register_name = scan->cpu->register_names[number];
    report(scan, &root);
}

void cp_clr_report_derived(struct cp_clr_scan *scan, uint64_t object, const char *name)
{
    struct cp_root root = scan->origin;
    root.value = object;
    root.name = name;
    report(scan, &root);
}

void cp_clr_guess_slots(struct cp_clr_scan *scan, struct cp_range stack)
{
    struct cp_layout_reader reader = clr_reader(scan->clr);
    if (stack.end < stack.start || cp_range_size(stack) > GUESSED_SIZE_MAX)
        layout_reject(&reader, stack.start);
    struct cp_root root = scan->origin;
    root.flags = GUESSED;
    root.slot = cp_align_up(stack.start, CP_POINTER_SIZE);
    for (; root.slot < stack.end && layout_ok(&reader); root.slot += CP_POINTER_SIZE) {
        root.value = layout_pointer(&reader, root.slot);
        report(scan, &root);
    }
    cp_clr_scan_check(scan, &reader, "a frame");
}

void cp_clr_guess_registers(struct cp_clr_scan *scan, const struct cp_registers *registers)
{
    for (unsigned i = 0; i < scan->cpu->encoding_count; i++) {
        if (cp_register_known(registers, scan->cpu->from_encoding[i]))
            cp_clr_report_register(scan, registers, scan->cpu->from_encoding[i], GUESSED);
    }
}

void cp_clr_scan_gap(struct cp_clr_scan *scan, const struct clrpeek_error *error)
{
    cp_note_gap(scan->clr->runtime.notes, CP_ROOTS_MISSING,
                "the roots of thread %d are partial: %s", scan->origin.thread->tid, error->message);
}

bool cp_clr_scan_check(struct cp_clr_scan *scan, const struct cp_layout_reader *reader,
                       const char *what)
{
    struct clrpeek_error error;
    if (layout_check(reader, what, &error) == CLRPEEK_OK)
        return true;
    cp_clr_scan_gap(scan, &error);
    return false;
}
