#include <clrpeek/traces.h>

#include "api/options.h"
#include "base/allocation.h"
#include "symbols/traces/log_filter.h"
#include "symbols/traces/resolver.h"

struct clrpeek_symbolicator {
    struct clrpeek_symbolicator_options options;
    struct clrpeek_symbolicator_info info;
    char *folder;
    atomic_bool ran_out;
    struct cp_resolver resolver;
    struct cp_log_filter filter;
    size_t warnings_given;
};

static void give_new_warnings(struct clrpeek_symbolicator *self)
{
    const struct cp_notes *notes = &self->resolver.notes;
    while (self->options.warn && self->warnings_given < notes->texts.count)
        self->options.warn(self->options.context, notes->texts.items[self->warnings_given++]);
}

static struct cp_name_part resolve(void *context, const struct cp_frame_text *frame)
{
    struct clrpeek_symbolicator *self = context;
    struct cp_name_part location =
        cp_resolve_frame(&self->resolver, frame, self->filter.line_count);
    give_new_warnings(self);
    return location;
}

enum clrpeek_status clrpeek_symbolicator_open(const char *folder,
                                              const struct clrpeek_symbolicator_options *options,
                                              struct clrpeek_symbolicator **symbolicator,
                                              struct clrpeek_error *error)
{
    struct clrpeek_symbolicator_options ours;
    cp_status status = cp_options_copy(options, &ours, sizeof(ours), 0, error);
    if (status)
        return status;
    if (!folder || !ours.write)
        return cp_fail(error, CLRPEEK_INVALID, "a folder and a write function are required");

    struct clrpeek_symbolicator *self = calloc(1, sizeof(*self));
    if (!self || !(self->folder = strdup(*folder ? folder : "."))) {
        free(self);
        return cp_fail_no_memory(error);
    }
    for (size_t end = strlen(self->folder); end > 1 && self->folder[end - 1] == '/'; end--)
        self->folder[end - 1] = '\0';
    self->options = ours;
    self->filter = (struct cp_log_filter){.write = ours.write,
                                          .context = ours.context,
                                          .edits = {.resolve = resolve, .context = self}};
    cp_resolver_init(&self->resolver, self->folder);
    *symbolicator = self;
    return CLRPEEK_OK;
}

static cp_status conclude(struct clrpeek_symbolicator *self, cp_status status,
                          struct clrpeek_error *error)
{
    if (self->filter.long_line_count && !self->filter.in_long_line) {
        cp_note_gap(&self->resolver.notes, CP_LIMIT_REACHED,
                    "lines longer than %d MiB were copied unchanged",
                    CP_LOG_LINE_MAX / (1024 * 1024));
        give_new_warnings(self);
    }
    bool ran_out = self->resolver.out_of_memory || self->ran_out;
    return !status && ran_out ? cp_fail_no_memory(error) : status;
}

enum clrpeek_status clrpeek_symbolicator_feed(struct clrpeek_symbolicator *symbolicator,
                                              const void *bytes, size_t size,
                                              struct clrpeek_error *error)
{
    CP_WATCH_ALLOCATIONS(&symbolicator->ran_out);
    cp_resolver_refresh(&symbolicator->resolver);
    return conclude(symbolicator, cp_log_filter_feed(&symbolicator->filter, bytes, size, error),
                    error);
}

enum clrpeek_status clrpeek_symbolicator_finish(struct clrpeek_symbolicator *symbolicator,
                                                struct clrpeek_error *error)
{
    CP_WATCH_ALLOCATIONS(&symbolicator->ran_out);
    cp_resolver_refresh(&symbolicator->resolver);
    return conclude(symbolicator, cp_log_filter_finish(&symbolicator->filter, error), error);
}

const struct clrpeek_symbolicator_info *
clrpeek_symbolicator_describe(struct clrpeek_symbolicator *symbolicator)
{
    const struct cp_resolver *resolver = &symbolicator->resolver;
    symbolicator->info = (struct clrpeek_symbolicator_info){
        .frame_count = resolver->frame_count,
        .resolved_count = resolver->resolved_count,
        .uncertain_count = resolver->uncertain_count,
        .complete = !resolver->notes.gaps,
        .diagnostics = resolver->notes.diagnostics.items,
        .diagnostic_count = resolver->notes.diagnostics.count,
    };
    return &symbolicator->info;
}

void clrpeek_symbolicator_close(struct clrpeek_symbolicator *symbolicator)
{
    if (!symbolicator)
        return;
    cp_log_filter_deinit(&symbolicator->filter);
    cp_resolver_deinit(&symbolicator->resolver);
    free(symbolicator->folder);
    free(symbolicator);
}
