/* What is known of an address is kept only for as long as it must hold:
 * - Ordinary managed code is never freed, even once a better compilation has replaced it.
 * - A native library is checked in each sample that is in it; see libraries.c.
 * - Managed code that may be freed is looked up for each sample; see fleeting.c.
 * And all of it is dropped now and then, so that memory does not grow with time. */
#include "analysis/profile/resolver.h"

#include <limits.h>
#include <stdio.h>

#include "analysis/profile/callers.h"
#include "analysis/profile/fleeting.h"
#include "analysis/profile/idleness.h"
#include "analysis/profile/libraries.h"
#include "analysis/profile/trails.h"
#include "base/file.h"
#include "base/text.h"

enum {
    /* To learn it all again costs more than all other work. The shorter time is for a program whose
     * code comes and goes, or cannot all be named. */
    MEMORY_SECONDS = 600,
    RESTLESS_MEMORY_SECONDS = 30,
    /* After a sample in code that may be freed, others wait less for this long. */
    BRISK_TIME = CP_SECOND,
    SITE_MAX = 20 * 1000,
    IMAGE_MAX = 1000,
    /* Reading the mappings takes about a millisecond. */
    REFRESH_BURST = 32,
    REFRESH_INTERVAL = 200 * CP_MILLISECOND,
    WALKS_MAX = 3,
};

static const char UNLOADABLE[] = "[unloadable code]";

struct cp_resolver {
    struct cp_source *source;
    struct cp_native_options native_options;
    struct cp_places *places;
    struct cp_notes *warnings;
    struct cp_library runtime_library;
    struct cp_libraries libraries;
    struct cp_idleness idleness;

    /* All this is forgotten together. */
    struct cp_native *native;
    struct cp_images images;
    struct cp_namer namer;
    struct cp_fleeting fleeting;
    struct cp_sampled_callers callers;
    struct cp_services services;
    struct cp_trails trails;
    struct cp_map sites;   /* by pc */
    struct cp_map sighted; /* libraries, by bias */
    struct cp_arena arena;
    uint64_t forgotten_ns;
    bool has_met_unknown_code;

    uint64_t refreshed_in;    /* the view's serial */
    uint64_t refresh_debt_ns; /* when the refreshes so far will have been earned */

    /* Of the walk that is under way. */
    struct cp_resolved_stack *stack;
    bool is_stale;    /* it met a library that has been replaced */
    bool is_doubtful; /* it may go better with new mappings */
    bool last_step_overreached;
    const struct cp_site *site; /* of the frame that was located last, if it has one */
    struct cp_resumption resumption;
    cp_locations logical;

    struct cp_sample_view view;
};

/* A failure leaves the old mappings, and shows itself in the walk. */
static void refresh_mappings(void *context)
{
    struct cp_resolver *resolver = context;
    if (resolver->refreshed_in != resolver->view.serial &&
        !cp_source_refresh(resolver->source, NULL) && cp_libraries_update(&resolver->libraries))
        resolver->refreshed_in = resolver->view.serial;
}

static bool may_refresh(struct cp_resolver *resolver)
{
    uint64_t now = cp_now(), debt = cp_max(resolver->refresh_debt_ns, now);
    if (resolver->refreshed_in == resolver->view.serial ||
        debt - now > (uint64_t)REFRESH_BURST * REFRESH_INTERVAL)
        return false;
    resolver->refresh_debt_ns = debt + REFRESH_INTERVAL;
    return true;
}

static void forget(struct cp_resolver *resolver)
{
    cp_namer_forget(&resolver->namer);
    cp_fleeting_forget(&resolver->fleeting);
    cp_sampled_callers_forget(&resolver->callers);
    cp_trails_forget(&resolver->trails);
    resolver->has_met_unknown_code = false;
    cp_services_forget(&resolver->services);
    cp_vector_deinit(&resolver->logical);
    cp_images_close_all(&resolver->images);
    cp_sample_view_forget(&resolver->view);
    cp_map_deinit(&resolver->sites);
    cp_map_deinit(&resolver->sighted);
    cp_arena_deinit(&resolver->arena);
    cp_native_destroy(resolver->native);
    resolver->native = NULL;
}

static cp_status start_afresh(struct cp_resolver *resolver, struct clrpeek_error *error)
{
    forget(resolver);
    resolver->forgotten_ns = cp_now();
    cp_status status =
        cp_native_create(resolver->source, &resolver->native_options, &resolver->native, error);
    resolver->namer.runtime->native = resolver->fleeting.namer.runtime->native = resolver->native;
    return status;
}

/* NULL if pc is in no library, or not in the one that the old mappings led to. */
static struct cp_library *find_library(struct cp_resolver *resolver, uint64_t pc,
                                       const struct cp_native_location *found)
{
    uint64_t bias = pc - found->module_offset;
    struct cp_library *library = cp_map_get(&resolver->sighted, bias);
    if (library)
        return library;
    struct cp_elf_image image;
    if (!cp_elf_image_containing(resolver->source, pc, &image))
        return NULL;
    refresh_mappings(resolver);
    const struct cp_region *region = cp_source_find_region(resolver->source, pc);
    if (!region || region->path != found->module_path) {
        resolver->is_stale = true;
        return NULL;
    }
    struct cp_library fresh = cp_libraries_sight(&resolver->libraries, &image);
    library = cp_arena_copy(&resolver->arena, &fresh, sizeof(fresh));
    return library && cp_map_put(&resolver->sighted, bias, library) ? library : NULL;
}

static struct cp_site make_site(struct cp_resolver *resolver,
                                const struct clrpeek_location *location, struct cp_library *library,
                                uint64_t function_start)
{
    struct cp_site site = {location, .library = library};
    if (location)
        site.service = cp_service_of_frame(&resolver->services, resolver->namer.runtime,
                                           location->function, function_start);
    return site;
}

static struct cp_site describe_native(struct cp_resolver *resolver, const struct cp_frame *frame)
{
    struct cp_native_location found;
    cp_native_describe(resolver->native, frame->pc, frame->flags & CLRPEEK_FRAME_INTERRUPTED,
                       &found);
    struct cp_library *library =
        found.module_path ? find_library(resolver, frame->pc, &found) : NULL;
    if (!library)
        return (struct cp_site){0};
    if (found.problem)
        cp_note_warning(resolver->warnings, found.problem_code, "%s", found.problem);

    const char *module = cp_path_file_name(found.module_path);
    char label[NAME_MAX + sizeof("[]")];
    snprintf(label, sizeof(label), *module == '[' ? "%s" : "[%s]", module);
    bool in_runtime = cp_range_contains(resolver->namer.runtime->identity.image.range, frame->pc);
    const struct clrpeek_location *location = cp_places_get(
        resolver->places, in_runtime ? CLRPEEK_FUNCTION_RUNTIME : CLRPEEK_FUNCTION_NATIVE,
        found.function ? found.function : label, module, found.file, found.line);
    return make_site(resolver, location, library, found.function_start);
}

/* The site's location, if its library was there for this sample. */
static const struct clrpeek_location *vouch_for(struct cp_resolver *resolver,
                                                const struct cp_site *site)
{
    enum cp_presence presence = site->library
                                    ? cp_libraries_check(&resolver->libraries, site->library)
                                    : CP_LIBRARY_WAS_THERE;
    resolver->is_stale |= presence == CP_LIBRARY_WAS_REPLACED;
    return presence == CP_LIBRARY_WAS_THERE
               ? site->location
               : cp_places_label(resolver->places, CLRPEEK_FUNCTION_GAP, UNLOADABLE);
}

/* NULL if it cannot be named. */
static const struct clrpeek_location *locate_lasting(struct cp_resolver *resolver,
                                                     const struct cp_frame *frame)
{
    uint64_t key = frame->pc << 1 | (frame->flags & CLRPEEK_FRAME_INTERRUPTED);
    struct cp_site *site = cp_map_get(&resolver->sites, key);
    if (!site) {
        struct cp_site found =
            frame->method ? make_site(resolver, cp_namer_locate(&resolver->namer, frame), NULL, 0)
                          : describe_native(resolver, frame);
        site = found.location ? cp_arena_copy(&resolver->arena, &found, sizeof(found)) : NULL;
        if (!site || !cp_map_put(&resolver->sites, key, site))
            return NULL;
    }
    resolver->site = site;
    return vouch_for(resolver, site);
}

/* While the finalizer thread sleeps, such code is named as surely as any other, and samples need
 * only be read soon enough in case it wakes. */
static const struct clrpeek_location *locate_fleeting(struct cp_resolver *resolver,
                                                      const struct cp_frame *frame)
{
    const struct clrpeek_location *location = cp_fleeting_locate(&resolver->fleeting, frame);
    resolver->libraries.sampler->brisk_until_ns = cp_now() + BRISK_TIME;
    resolver->stack->has_fleeting_code |=
        resolver->fleeting.reuses_code ||
        resolver->fleeting.finalizer.asleep_since_ns > resolver->view.sample->time_ns;
    return location;
}

static const struct clrpeek_location *locate(struct cp_resolver *resolver,
                                             const struct cp_frame *frame)
{
    /* A library that is newer than our list of mappings passes for a stub. */
    const struct cp_region *region =
        frame->method ? NULL : cp_source_find_region(resolver->source, frame->pc);
    resolver->is_doubtful |= !frame->method && !(region && (region->flags & CP_REGION_EXECUTE));
    if (!frame->method && frame->kind != CLRPEEK_FRAME_NATIVE)
        return cp_places_label(resolver->places, CLRPEEK_FUNCTION_RUNTIME, "[stub]");
    bool is_fleeting = cp_fleeting_covers(&resolver->fleeting, frame);
    const struct clrpeek_location *location =
        is_fleeting ? locate_fleeting(resolver, frame) : locate_lasting(resolver, frame);
    resolver->has_met_unknown_code |= !location && !is_fleeting;
    resolver->is_doubtful |= !location && !is_fleeting;
    return location ? location
                    : cp_places_label(resolver->places, CLRPEEK_FUNCTION_GAP,
                                      is_fleeting ? UNLOADABLE : "[unknown code]");
}

/* False if memory runs out, or ran out before. */
static bool push(struct cp_resolved_stack *stack, const struct clrpeek_location *location)
{
    if (!location)
        return false;
    stack->has_gap |= location->function->kind == CLRPEEK_FUNCTION_GAP;
    /* A run of frames that have only their library's name says no more than one of them. */
    bool repeats = *location->function->name == '[' && stack->locations.count &&
                   stack->locations.items[stack->locations.count - 1] == location;
    return repeats || cp_vector_push(&stack->locations, location);
}

/* Once a dispatcher has been added, puts the callers of the method that it resumed after that. */
static bool insert_callers(struct cp_resolver *resolver, const struct cp_frame *frame,
                           const struct clrpeek_location *location)
{
    struct cp_resolved_stack *stack = resolver->stack;
    struct cp_resumption *resumption = &resolver->resumption;
    enum cp_resumption_event event =
        cp_resumption_step(resolver->namer.runtime, resumption, frame, location->function->name,
                           stack->locations.count - 1);
    if (event == CP_RESUMPTION_NONE)
        return true;
    const struct cp_dispatch *dispatch =
        event == CP_RESUMPTION_FOUND ? &resumption->dispatch : NULL;
    cp_locations *logical = &resolver->logical;
    if (!cp_sampled_callers_find(&resolver->callers, dispatch, resolver->view.sample->time_ns,
                                 logical) ||
        !cp_vector_reserve(&stack->locations, stack->locations.count + logical->count))
        return false;
    if (!logical->count)
        return true;
    const struct clrpeek_location **stub = stack->locations.items + resumption->stub;
    memmove(stub + logical->count, stub,
            (stack->locations.count - resumption->stub) * sizeof(*stub));
    memcpy(stub, logical->items, logical->count * sizeof(*stub));
    stack->locations.count += logical->count;
    stack->has_callers = true;
    return true;
}

/* For the frame that was pushed last. False if memory runs out. */
static bool label_service(struct cp_resolver *resolver, const struct cp_site *site)
{
    cp_locations *locations = &resolver->stack->locations;
    size_t last = locations->count - 1;
    return !site || !site->service || locations->items[last] != site->location ||
           cp_service_label(resolver->places, site->service, locations, last);
}

/* Ends the walk with CLRPEEK_CANCELLED if the rest of the stack is that of the last sample. */
static cp_status add_known_frames(struct cp_resolver *resolver, const struct cp_frame *frame)
{
    const struct cp_trail_frame *rest;
    size_t count =
        resolver->resumption.frames_left ? 0 : cp_trails_join(&resolver->trails, frame, &rest);
    for (size_t i = 0; i < count && !resolver->is_stale; i++) {
        if (!push(resolver->stack, vouch_for(resolver, &rest[i].site)) ||
            !label_service(resolver, &rest[i].site))
            return CLRPEEK_NO_MEMORY;
    }
    return count ? CLRPEEK_CANCELLED : CLRPEEK_OK;
}

static cp_status add_frame(void *context, const struct cp_frame *frame)
{
    struct cp_resolver *resolver = context;
    struct cp_resolved_stack *stack = resolver->stack;
    if (stack->locations.count && !cp_sample_view_covers(&resolver->view, frame->sp)) {
        stack->ending = CP_STACK_TRUNCATED;
        return CLRPEEK_CANCELLED;
    }
    /* The walk has already stepped out of this frame. */
    resolver->last_step_overreached = resolver->view.overreached;
    resolver->view.overreached = false;

    cp_status status = add_known_frames(resolver, frame);
    if (status)
        return status;
    resolver->site = NULL;
    const struct clrpeek_location *location = locate(resolver, frame);
    if (resolver->is_stale)
        return CLRPEEK_CANCELLED;
    if ((frame->flags & CLRPEEK_FRAME_AFTER_GAP) &&
        !push(stack, cp_places_label(resolver->places, CLRPEEK_FUNCTION_GAP, "[unknown caller]")))
        return CLRPEEK_NO_MEMORY;
    if (!push(stack, location) || !insert_callers(resolver, frame, location) ||
        !label_service(resolver, resolver->site))
        return CLRPEEK_NO_MEMORY;
    /* The logical callers of a resumed method are read from the heap each time. */
    cp_trails_add(&resolver->trails, frame,
                  resolver->resumption.frames_left ? NULL : resolver->site);
    return CLRPEEK_OK;
}

/* All that a collector's own thread does in the runtime is collecting. False if memory runs out. */
static bool label_collector_thread(struct cp_resolver *resolver, struct cp_resolved_stack *stack)
{
    size_t outermost = SIZE_MAX;
    for (size_t i = 0; i < stack->locations.count; i++) {
        const struct clrpeek_function *function = stack->locations.items[i]->function;
        if (function->kind == CLRPEEK_FUNCTION_MANAGED)
            return true;
        outermost = function->kind == CLRPEEK_FUNCTION_RUNTIME ? i : outermost;
    }
    return outermost == SIZE_MAX ||
           !cp_is_collector_thread(&resolver->services, resolver->view.sample->tid) ||
           cp_service_label(resolver->places, CP_SERVICE_COLLECTOR, &stack->locations, outermost);
}

/* A signal's trampoline ends with its system call. Where instructions have one size, a thread that
 * is in that call has its pc at the start of whatever function comes next. */
static void stay_in_trampoline(struct cp_source *source, struct cp_registers *registers)
{
    const struct cp_cpu *cpu = source->cpu;
    if (!cp_register_known(registers, cpu->lr))
        return;
    uint64_t start = registers->value[cpu->lr], call = start + cpu->instruction_alignment;
    if (registers->value[cpu->pc] == call + cpu->instruction_alignment &&
        cpu->is_signal_return(&source->memory, start))
        registers->value[cpu->pc] = call;
}

static cp_status walk(struct cp_resolver *resolver, struct cp_resolved_stack *stack)
{
    const struct cp_sample *sample = resolver->view.sample;
    struct cp_os_thread thread = {
        .tid = sample->tid, .registers = sample->registers, .problem = sample->problem};
    if (sample->in_kernel)
        stay_in_trampoline(resolver->source, &thread.registers);
    struct cp_runtime *runtime = resolver->namer.runtime;
    stack->locations.count = 0;
    stack->ending = CP_STACK_WHOLE;
    stack->has_gap = stack->has_fleeting_code = stack->has_callers = false;
    resolver->resumption = (struct cp_resumption){0};
    resolver->stack = stack;
    resolver->is_stale = resolver->is_doubtful = false;
    resolver->last_step_overreached = resolver->view.overreached = false;
    cp_trails_begin(&resolver->trails, resolver->source->cpu, sample);
    cp_status status =
        runtime->backend->walk_stack(runtime, &thread, add_frame, resolver, &stack->problem);
    if (status == CLRPEEK_CANCELLED && resolver->trails.has_joined && !resolver->is_stale)
        status = CLRPEEK_OK;
    if (resolver->last_step_overreached)
        stack->ending = CP_STACK_TRUNCATED;
    else if (status && stack->ending == CP_STACK_WHOLE)
        stack->ending = CP_STACK_BROKEN;
    if (!status && stack->ending == CP_STACK_WHOLE)
        cp_trails_keep(&resolver->trails);
    return status == CLRPEEK_NO_MEMORY ? status : CLRPEEK_OK;
}

static bool is_time_to_forget(const struct cp_resolver *resolver)
{
    bool is_restless = resolver->has_met_unknown_code || resolver->fleeting.reuses_code;
    uint64_t seconds = is_restless ? RESTLESS_MEMORY_SECONDS : MEMORY_SECONDS;
    return resolver->sites.count + resolver->fleeting.sites.count > SITE_MAX ||
           resolver->images.opened.count > IMAGE_MAX ||
           cp_now() - resolver->forgotten_ns > seconds * CP_SECOND;
}

void cp_resolver_watch(struct cp_resolver *resolver, bool closely)
{
    cp_finalizer_watch(&resolver->fleeting.finalizer, closely);
    cp_sampled_callers_watch(&resolver->callers, closely);
}

void cp_resolver_witness(struct cp_resolver *resolver, const struct cp_sample *sample)
{
    cp_libraries_witness(&resolver->libraries, sample);
}

cp_status cp_resolver_resolve(struct cp_resolver *resolver, struct cp_sampler *sampler,
                              const struct cp_sample *sample, struct cp_resolved_stack *stack,
                              struct clrpeek_error *error)
{
    resolver->libraries.sampler = sampler;
    cp_sample_view_show(&resolver->view, sample);
    cp_status status = is_time_to_forget(resolver) ? start_afresh(resolver, error) : CLRPEEK_OK;
    for (int walks = 1; !status; walks++) {
        if (walk(resolver, stack))
            return cp_fail_no_memory(error);
        if (stack->ending != CP_STACK_BROKEN && !resolver->is_stale && !resolver->is_doubtful)
            break;
        cp_sample_view_renew(&resolver->view);
        if (!cp_libraries_look_same(&resolver->libraries, &resolver->runtime_library))
            return cp_fail(error, CLRPEEK_GONE, "the runtime of process %d has ended",
                           resolver->source->pid);
        if (resolver->is_stale)
            status = start_afresh(resolver, error);
        if (walks == WALKS_MAX || !(resolver->is_stale || (walks == 1 && may_refresh(resolver))))
            break;
        refresh_mappings(resolver);
    }
    if (status)
        return status;
    stack->is_idle =
        sample->is_of_wall_time && stack->ending == CP_STACK_WHOLE &&
        cp_is_idle(&resolver->idleness, &resolver->namer, &stack->locations, sample->is_asleep);
    return label_collector_thread(resolver, stack) ? CLRPEEK_OK : cp_fail_no_memory(error);
}

cp_status cp_resolver_create(const struct cp_runtime *model,
                             const struct cp_native_options *options, struct cp_places *places,
                             struct cp_notes *warnings, struct cp_resolver **created,
                             struct clrpeek_error *error)
{
    struct cp_resolver *resolver = calloc(1, sizeof(*resolver));
    if (!resolver)
        return cp_fail_no_memory(error);
    resolver->source = model->source;
    resolver->native_options = *options;
    resolver->places = places;
    resolver->warnings = warnings;
    resolver->callers.namer = &resolver->namer;
    resolver->fleeting.view = resolver->libraries.view = &resolver->view;
    resolver->libraries.runtime_path = model->identity.image.path;
    resolver->fleeting.finalizer.source = model->source;
    cp_sample_view_init(&resolver->view, model->source);
    resolver->runtime_library = cp_libraries_sight(&resolver->libraries, &model->identity.image);

    const struct cp_symbol_search *search = &model->images->search;
    cp_images_init(&resolver->images, model->source, search->folders, search->folder_count,
                   model->images->user_code);
    resolver->images.watch =
        (struct cp_image_watch){&resolver->view.snapshot.memory, refresh_mappings, resolver};
    struct cp_runtime common = {model->backend,
                                model->identity,
                                model->source,
                                model->native,
                                .images = &resolver->images,
                                .snapshot = &resolver->view.snapshot};
    cp_status status = cp_namer_open(&resolver->namer, model, &common, places, warnings, error);
    if (!status)
        status = cp_namer_open(&resolver->fleeting.namer, model, &common, places, warnings, error);
    if (!status)
        status = cp_source_refresh(model->source, error);
    if (!status && !cp_libraries_update(&resolver->libraries))
        status = cp_fail_no_memory(error);
    if (!status)
        status = start_afresh(resolver, error);
    if (status)
        cp_resolver_destroy(resolver);
    else
        *created = resolver;
    return status;
}

void cp_resolver_destroy(struct cp_resolver *resolver)
{
    if (!resolver)
        return;
    forget(resolver);
    cp_namer_close(&resolver->namer);
    cp_namer_close(&resolver->fleeting.namer);
    cp_finalizer_deinit(&resolver->fleeting.finalizer);
    cp_idleness_deinit(&resolver->idleness);
    cp_libraries_deinit(&resolver->libraries);
    free(resolver);
}
