#include "unwind/native.h"

#include <inttypes.h>

#include "base/file.h"
#include "base/text.h"
#include "target/core.h"
#include "unwind/code_flow.h"
#include "unwind/leaf_call.h"
#include "unwind/module.h"
#include "unwind/rules.h"

/* What is known of one address in a module. Each part is worked out when first asked for, and keeps
 * the hole in a core that this met, if any. */
struct site {
    struct cp_native_module *module;
    struct {
        uint64_t image, rules, shape, depth;
    } holes;

    bool has_rules, signal_return;
    cp_status rules_status;
    const struct cp_frame_rules *rules;

    /* Read from the code, where there are no rules. */
    bool has_shape, starts_thread;
    const struct cp_frame_shape *shape;

    /* How far sp is below fp, for a thread whose fp is unknown. Negative if that varies. */
    bool has_depth;
    int64_t depth;

    bool has_location;
    struct cp_native_location location;
};

struct cp_native {
    struct cp_source *source;
    struct cp_native_options options;
    struct cp_map modules;  /* by the address of their header */
    struct cp_map sites[2]; /* by pc; return addresses, then interrupted ones */
    bool reads_code;
    struct cp_arena arena;
};

cp_status cp_native_create(struct cp_source *source, const struct cp_native_options *options,
                           struct cp_native **native, struct clrpeek_error *error)
{
    if (elf_version(EV_CURRENT) == EV_NONE)
        return cp_fail(error, CLRPEEK_UNSUPPORTED, "the installed libelf is too old");
    *native = calloc(1, sizeof(**native));
    if (!*native)
        return cp_fail_no_memory(error);
    (*native)->source = source;
    if (options)
        (*native)->options = *options;
    return CLRPEEK_OK;
}

void cp_native_destroy(struct cp_native *native)
{
    if (!native)
        return;
    for (size_t i = 0; i < native->modules.capacity; i++) {
        if (native->modules.entries[i].value)
            cp_native_module_deinit(native->modules.entries[i].value);
    }
    cp_map_deinit(&native->modules);
    cp_map_deinit(&native->sites[false]);
    cp_map_deinit(&native->sites[true]);
    cp_arena_deinit(&native->arena);
    free(native);
}

void cp_native_read_all_code(struct cp_native *native)
{
    native->reads_code = true;
}

/* A return address may lie just past the function that made the call. */
static uint64_t lookup_address(uint64_t pc, bool interrupted)
{
    return interrupted ? pc : pc - 1;
}

/* NULL if memory runs out. */
static struct cp_native_module *module_of(struct cp_native *native,
                                          const struct cp_elf_image *image)
{
    struct cp_native_module *module = cp_map_get(&native->modules, image->range.start);
    if (module)
        return module;
    module = cp_arena_new(&native->arena, struct cp_native_module, 1);
    if (!module || !cp_map_put(&native->modules, image->range.start, module))
        return NULL;
    CP_KEEP_HOLES(native->source, &module->hole);
    cp_native_module_init(module, native->source, &native->options, image, &native->arena);
    return module;
}

bool cp_native_next_variable(struct cp_native *native, const struct cp_elf_image *image,
                             const char *name, size_t *position, uint64_t *address)
{
    struct cp_native_module *module = module_of(native, image);
    if (module)
        cp_hole_met(module->hole);
    if (!module || !cp_symbol_table_next_variable(&module->symbols, name, position, address))
        return false;
    *address += image->bias;
    return true;
}

static cp_status add_site(struct cp_native *native, uint64_t pc, bool interrupted,
                          struct site **site, uint64_t *hole)
{
    CP_KEEP_HOLES(native->source, hole);
    struct cp_elf_image image;
    if (!cp_elf_image_containing(native->source, lookup_address(pc, interrupted), &image))
        return CLRPEEK_NOT_FOUND;

    struct cp_native_module *module = module_of(native, &image);
    *site = module ? cp_arena_new(&native->arena, struct site, 1) : NULL;
    if (!*site || !cp_map_put(&native->sites[interrupted], pc, *site))
        return CLRPEEK_NO_MEMORY;
    (*site)->module = module;
    (*site)->holes.image = *hole;
    return CLRPEEK_OK;
}

static cp_status find_site(struct cp_native *native, uint64_t pc, bool interrupted,
                           struct site **site)
{
    uint64_t hole = 0;
    *site = cp_map_get(&native->sites[interrupted], pc);
    cp_status status = *site ? CLRPEEK_OK : add_site(native, pc, interrupted, site, &hole);
    cp_hole_met(status ? hole : (*site)->holes.image);
    if (!status)
        cp_hole_met((*site)->module->hole);
    return status;
}

static bool is_vdso(const struct cp_native_module *module)
{
    return module->image.path && strcmp(module->image.path, "[vdso]") == 0;
}

static void read_rules(struct cp_native *native, struct site *site, uint64_t pc, bool interrupted)
{
    CP_KEEP_HOLES(native->source, &site->holes.rules);
    site->has_rules = true;
    const struct cp_cpu *cpu = native->source->cpu;
    struct cp_native_module *module = site->module;
    uint64_t address = lookup_address(pc, interrupted);
    site->rules_status = cp_frame_parts_load(&module->frame_parts, address - module->image.bias);
    if (!site->rules_status)
        site->rules_status = cp_frame_rules_find(module->eh_frame, module->image.bias, address, cpu,
                                                 &native->arena, &site->rules);
    unsigned pushed;
    if (interrupted && cpu->lr != CP_NO_REGISTER && !site->rules_status &&
        cp_frame_parts_function_start(&module->frame_parts, pc - module->image.bias) ==
            pc - module->image.bias &&
        cpu->is_in_linkage_table(&native->source->memory, pc, &pushed)) {
        site->rules_status = CLRPEEK_NOT_FOUND; /* they know nothing of what the table pushed */
        return;
    }
    /* musl does not describe its signal trampoline. Where the vDSO has one, its rules are missing
     * too, or lead only to the interrupted function's caller. */
    bool has_none = site->rules_status == CLRPEEK_NOT_FOUND;
    site->signal_return =
        (has_none || is_vdso(module)) && cpu->is_signal_return(&native->source->memory, pc);
    if (site->signal_return)
        site->rules_status = CLRPEEK_OK;
    else if (has_none)
        site->rules_status =
            cp_frame_rules_find(cp_debug_info_frames(&module->debug_info), module->image.bias,
                                address, cpu, &native->arena, &site->rules);
}

static void find_rules(struct cp_native *native, struct site *site, uint64_t pc, bool interrupted)
{
    if (!site->has_rules)
        read_rules(native, site, pc, interrupted);
    cp_hole_met(site->holes.rules);
}

static cp_status fail_without_rules(cp_status status, const struct site *site, uint64_t pc,
                                    struct clrpeek_error *error)
{
    if (status == CLRPEEK_NO_MEMORY)
        return cp_fail_no_memory(error);
    const char *problem = site ? site->module->problem : NULL;
    return cp_fail(error, status, "%s unwind information for 0x%" PRIx64 "%s%s",
                   status == CLRPEEK_NOT_FOUND ? "no" : "damaged", pc, problem ? ": " : "",
                   problem ? problem : "");
}

static void find_shape(struct cp_native *native, struct site *site, uint64_t pc, bool interrupted)
{
    CP_KEEP_HOLES(native->source, &site->holes.shape);
    site->has_shape = true;
    const struct cp_cpu *cpu = native->source->cpu;
    struct cp_memory *code = &native->source->memory;
    struct cp_native_module *module = site->module;
    struct cp_frame_shape shape;
    if (!cp_frame_shape_ahead(cpu, code, module->image.range, pc, interrupted, &shape)) {
        site->starts_thread = !interrupted && cpu->runs_thread(code, pc);
        uint64_t inside = lookup_address(pc, interrupted), offset;
        if (site->starts_thread ||
            !cp_symbol_table_find(&module->symbols, inside - module->image.bias, &native->arena,
                                  &offset) ||
            !cp_frame_shape_from_prologue(cpu, code, inside - offset, pc, &shape))
            return;
    }
    site->shape = cp_arena_copy(&native->arena, &shape, sizeof(shape));
}

static cp_status unwind_by_reading(struct cp_native *native, struct site *site,
                                   struct cp_memory *memory, bool interrupted,
                                   struct cp_registers *registers, enum cp_native_step *step,
                                   struct clrpeek_error *error)
{
    const struct cp_cpu *cpu = native->source->cpu;
    uint64_t pc = registers->value[cpu->pc];
    if (!site->has_shape)
        find_shape(native, site, pc, interrupted);
    cp_hole_met(site->holes.shape);
    *step = site->starts_thread ? CP_NATIVE_OUTERMOST : CP_NATIVE_CALLER;
    if (!site->shape)
        return site->starts_thread ? CLRPEEK_OK
                                   : fail_without_rules(CLRPEEK_NOT_FOUND, site, pc, error);

    struct cp_reader reader = cp_reader_over(memory);
    struct cp_registers caller = *registers;
    cp_frame_shape_apply(cpu, site->shape, &reader, &caller);
    if (reader.status)
        return cp_reader_check(&reader, "a native frame", error);
    /* The shape is only our reading of the code, so it must lead somewhere believable. */
    uint64_t back = caller.value[cpu->pc] = cp_source_strip(native->source, caller.value[cpu->pc]);
    if (!cpu->follows_call(memory, back) && !cpu->is_signal_return(memory, back))
        return fail_without_rules(CLRPEEK_NOT_FOUND, site, pc, error);
    *registers = caller;
    return CLRPEEK_OK;
}

/* Two kinds of code have no rules, and no frame either. Some linkers do not describe the table
 * through which a library calls others. Nor, on some CPUs, does glibc describe the few instructions
 * after clone's system call, since two threads run them; the new one has no caller. */
static cp_status unwind_frameless(const struct cp_cpu *cpu, const struct site *site,
                                  struct cp_memory *memory, struct cp_registers *registers,
                                  enum cp_native_step *step, struct clrpeek_error *error)
{
    uint64_t pc = registers->value[cpu->pc];
    bool may_be_in_clone = !cpu->is_new_thread && !site->module->problem &&
                           !site->module->is_musl &&
                           cp_starts_with(cp_path_file_name(site->module->image.path), "libc.so");
    unsigned pushed = 0;
    if (!cpu->is_in_linkage_table(memory, pc, &pushed) && !may_be_in_clone)
        return fail_without_rules(CLRPEEK_NOT_FOUND, site, pc, error);

    struct cp_reader reader = cp_reader_over(memory);
    struct cp_registers caller = *registers;
    caller.value[cpu->sp] += pushed;
    cpu->unwind_leaf(&reader, &caller);
    bool is_new_thread = may_be_in_clone && !cpu->follows_call(memory, caller.value[cpu->pc]);
    *step = is_new_thread ? CP_NATIVE_OUTERMOST : CP_NATIVE_CALLER;
    if (!reader.status)
        *registers = caller;
    return cp_reader_check(&reader, "a native frame", error);
}

/* The kernel tells only the pc and sp of a sleeping thread. Most frames have a fixed size, which
 * the code tells, and that gives fp. */
static void deduce_fp(struct cp_native *native, struct site *site, struct cp_memory *memory,
                      bool interrupted, struct cp_registers *registers)
{
    const struct cp_cpu *cpu = native->source->cpu;
    const struct cp_native_module *module = site->module;
    uint64_t pc = registers->value[cpu->pc];
    if (!site->has_depth) {
        CP_KEEP_HOLES(native->source, &site->holes.depth);
        site->has_depth = true;
        uint64_t setup = cp_frame_rules_find_fp_setup(module->eh_frame, module->image.bias,
                                                      lookup_address(pc, interrupted), cpu);
        site->depth = setup ? cp_frame_depth_at(cpu, memory, setup, pc) : -1;
    }
    cp_hole_met(site->holes.depth);
    if (site->depth >= 0)
        cp_register_set(registers, cpu->fp, registers->value[cpu->sp] + (uint64_t)site->depth, 0);
}

static cp_status unwind(struct cp_native *native, struct cp_memory *memory, bool interrupted,
                        struct cp_registers *registers, enum cp_native_step *step,
                        struct clrpeek_error *error)
{
    const struct cp_cpu *cpu = native->source->cpu;
    uint64_t pc = registers->value[cpu->pc];
    if (interrupted && cpu->is_new_thread && cpu->is_new_thread(memory, registers)) {
        *step = CP_NATIVE_OUTERMOST;
        return CLRPEEK_OK;
    }
    struct site *site;
    cp_status status = find_site(native, pc, interrupted, &site);
    if (status)
        return fail_without_rules(status, NULL, pc, error);
    find_rules(native, site, pc, interrupted);
    if (site->rules_status == CLRPEEK_NOT_FOUND &&
        (site->module->is_musl || is_vdso(site->module) || native->reads_code)) {
        status = unwind_by_reading(native, site, memory, interrupted, registers, step, error);
        if (status != CLRPEEK_NOT_FOUND)
            return status;
    }
    if (site->rules_status == CLRPEEK_NOT_FOUND && interrupted) {
        status = unwind_frameless(cpu, site, memory, registers, step, error);
        /* A library's _init, _fini and frame_dummy come from the linker, with no rules. */
        bool is_library = !site->module->problem &&
                          site->module->image.range.start != native->options.runtime_image;
        return status == CLRPEEK_NOT_FOUND && is_library
                   ? unwind_by_reading(native, site, memory, interrupted, registers, step, error)
                   : status;
    }
    if (site->rules_status)
        return fail_without_rules(site->rules_status, site, pc, error);

    struct cp_reader reader = cp_reader_over(memory);
    struct cp_registers callee = *registers, caller = *registers;
    *step = CP_NATIVE_INTERRUPTED;
    if (site->signal_return) {
        cpu->unwind_signal_return(&reader, &caller);
    } else {
        if (!cp_register_known(&callee, cpu->fp) && cp_frame_rules_need_fp(site->rules, cpu))
            deduce_fp(native, site, memory, interrupted, &callee);
        *step = cp_frame_rules_apply(site->rules, cpu, &reader, &callee, &caller);
    }

    if (*step == CP_NATIVE_CALLER)
        caller.value[cpu->pc] = cp_source_strip(native->source, caller.value[cpu->pc]);

    bool outermost = *step == CP_NATIVE_OUTERMOST;
    uint64_t sp = registers->value[cpu->sp];
    if (!outermost && caller.value[cpu->pc] == pc && caller.value[cpu->sp] == sp)
        cp_reader_reject(&reader, sp);
    if (!reader.status)
        *registers = caller;
    return cp_reader_check(&reader, "a native frame", error);
}

/* Tries each word near sp as the return address of a leaf's caller. It is that only if the caller,
 * unwound from its call of the leaf, keeps it in that very place. */
static bool unwind_leaf_without_lr(struct cp_native *native, struct cp_memory *memory,
                                   struct cp_registers *registers)
{
    enum {
        CALLER_FRAME_MAX = 256
    };
    const struct cp_cpu *cpu = native->source->cpu;
    uint64_t pc = registers->value[cpu->pc], sp = registers->value[cpu->sp];
    CP_IGNORE_HOLES();
    struct cp_reader stack = cp_reader_over(memory);
    for (uint64_t slot = sp; slot - sp < CALLER_FRAME_MAX && !stack.status;
         slot += CP_POINTER_SIZE) {
        uint64_t word = cp_source_strip(native->source, cp_read_pointer(&stack, slot));
        const struct cp_region *region = cp_source_find_region(native->source, word);
        uint64_t lr = region && region->flags & CP_REGION_EXECUTE
                          ? cp_leaf_call_find(cpu, memory, pc, word)
                          : 0;
        struct cp_registers caller = *registers;
        enum cp_native_step step;
        cp_register_set(&caller, cpu->lr, lr, 0);
        if (!lr || unwind(native, memory, true, &caller, &step, NULL) ||
            caller.value[cpu->pc] != lr)
            continue;
        struct cp_registers outer = caller;
        if (!unwind(native, memory, false, &outer, &step, NULL) &&
            outer.saved_at[cpu->pc] == slot) {
            *registers = caller;
            return true;
        }
    }
    return false;
}

cp_status cp_native_unwind(struct cp_native *native, struct cp_memory *memory, bool interrupted,
                           struct cp_registers *registers, enum cp_native_step *step,
                           struct clrpeek_error *error)
{
    const struct cp_cpu *cpu = native->source->cpu;
    cp_status status = unwind(native, memory, interrupted, registers, step, error);
    bool lacks_lr =
        interrupted && cpu->lr != CP_NO_REGISTER && !cp_register_known(registers, cpu->lr);
    if (!status || !lacks_lr || !unwind_leaf_without_lr(native, memory, registers))
        return status;
    *step = CP_NATIVE_CALLER;
    return CLRPEEK_OK;
}

static void locate(struct cp_native *native, struct site *site, uint64_t pc, bool interrupted)
{
    /* A signal handler returns to the start of its trampoline, which never called it. */
    bool exact = interrupted || site->signal_return || (site->rules && site->rules->signal_frame);

    struct cp_native_module *module = site->module;
    struct cp_native_location *location = &site->location;
    location->module_path = module->image.path;
    location->module_offset = pc - module->image.bias;
    location->problem = module->problem;
    location->problem_code = module->problem_code;
    uint64_t address = lookup_address(location->module_offset, exact);
    location->function =
        cp_symbol_table_find(&module->symbols, address, &native->arena, &location->function_offset);
    if (location->function)
        location->function_offset += location->module_offset - address;
    uint64_t start = site->rules ? cp_frame_parts_function_start(&module->frame_parts, address) : 0;
    location->function_start = start ? start + module->image.bias : 0;
    location->file = cp_debug_info_line(&module->debug_info, address, &location->line);
    site->has_location = true;
}

void cp_native_describe(struct cp_native *native, uint64_t pc, bool interrupted,
                        struct cp_native_location *location)
{
    struct site *site;
    if (find_site(native, pc, interrupted, &site) == CLRPEEK_OK) {
        find_rules(native, site, pc, interrupted);
        if (!site->has_location)
            locate(native, site, pc, interrupted);
        *location = site->location;
        return;
    }
    *location = (struct cp_native_location){0};
    const struct cp_region *region =
        cp_source_find_region(native->source, lookup_address(pc, interrupted));
    if (region && region->path) {
        location->module_path = region->path;
        location->module_offset = cp_region_offset_of(region, pc);
    }
}
