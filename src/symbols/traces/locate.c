#include "symbols/traces/locate.h"

#include <errno.h>

#include "format/il.h"
#include "symbols/traces/stack_takers.h"

enum {
    NAME_SHOWN = 200,
    OPCODE_RET = 0x2a,
};

/* For cp_stored_file's `warnings_given`. Each of these names the first frame that it applies to. */
enum warning {
    WARNED_OF_METHOD = 1 << 0,
    WARNED_OF_OFFSET = 1 << 1,
    WARNED_OF_NATIVE_OFFSET = 1 << 2,
    WARNED_OF_BUILDS = 1 << 3,
    WARNED_OF_LINE = 1 << 4,
};

/* How well an offset suits a method. Only the methods that it suits best count. */
enum fit {
    FIT_NONE,
    FIT_INSIDE,
    FIT_AT_INSTRUCTION
};

struct search {
    struct cp_store *store;
    const struct cp_frame_text *frame;
    struct cp_notes *notes;
    struct cp_stored_file *module; /* being tried */

    struct cp_stored_file *named; /* a module with a method of the frame's name */
    bool explained;               /* a note already says why there is no line */
    enum fit fit;
    struct cp_stored_file *fitting; /* the last module with that fit */
    size_t build_count;
    struct cp_places places;
};

static bool first_time(struct cp_stored_file *file, enum warning warning)
{
    bool first = !(file->warnings_given & warning);
    file->warnings_given |= warning;
    return first;
}

/* For "%.*s". */
static int shown(struct cp_name_part text)
{
    return (int)cp_min(text.length, NAME_SHOWN);
}

static struct cp_guid_text lower_case(struct cp_name_part id)
{
    struct cp_guid_text text = {0};
    for (size_t i = 0; i < id.length; i++)
        text.digits[i] = (char)(id.start[i] | ('a' ^ 'A'));
    return text;
}

static bool load_or_report(struct search *search, struct cp_stored_file *file)
{
    if (cp_store_load(search->store, file))
        return true;
    cp_note_gap(search->notes, CP_FILE_UNUSABLE, "%s was not used: %s", file->path, file->damage);
    search->explained = true;
    return false;
}

/* `kind` is "MVID" or "AOTID". The wording is mono-symbolicate's, since scripts look for it. */
static const struct cp_store_folder *folder_or_report(struct search *search, const char *kind,
                                                      const char *id)
{
    const struct cp_store_folder *folder = cp_store_folder(search->store, id);
    if (!folder && errno == ENOENT)
        cp_note_warning(search->notes, CP_LINES_MISSING, "%s directory does not exist: %s/%s", kind,
                        search->store->path, id);
    else if (!folder)
        cp_note_gap(search->notes, CP_FILE_UNUSABLE, "cannot read %s/%s: %m", search->store->path,
                    id);
    search->explained |= !folder;
    return folder;
}

/* ---- IL offsets ---- */

static void add_line(struct cp_places *places, struct cp_source_line line)
{
    for (size_t i = 0; i < places->count; i++) {
        if (places->lines[i].line == line.line && strcmp(places->lines[i].file, line.file) == 0)
            return;
    }
    if (places->count < CP_PLACES_MAX)
        places->lines[places->count++] = line;
    else
        places->has_others = true;
}

static void report_missing_symbols(struct search *search)
{
    const char *reason;
    enum cp_symbol_state state = cp_assembly_symbol_state(search->module->assembly, &reason);
    if (state == CP_SYMBOLS_REJECTED)
        cp_note_gap(search->notes, CP_LINES_MISSING, "no lines for %s: %s", search->module->name,
                    reason);
    if (state == CP_SYMBOLS_ABSENT)
        cp_note_warning(search->notes, CP_LINES_MISSING,
                        "no lines for %s: no PDB or mdb is beside it", search->module->path);
    search->explained |= state != CP_SYMBOLS_LOADED;
}

static void add_il_offset(struct search *search, uint32_t body, uint32_t offset)
{
    struct cp_assembly *assembly = search->module->assembly;
    struct cp_span code = cp_assembly_il(assembly, body);
    if (offset >= code.size)
        return;
    /* A native offset past a method's end maps to its `ret`, where nothing is thrown or called. */
    bool past_end = search->frame->form == CP_FRAME_MONO_NATIVE && code.data[offset] == OPCODE_RET;
    enum fit fit =
        !past_end && cp_il_starts_instruction(code, offset) ? FIT_AT_INSTRUCTION : FIT_INSIDE;
    if (fit < search->fit)
        return;
    if (fit > search->fit) {
        search->fit = fit;
        search->fitting = NULL;
        search->build_count = search->places.count = 0;
        search->places.has_others = false;
    }
    search->build_count += search->fitting != search->module;
    search->fitting = search->module;

    struct cp_source_line line;
    if (cp_assembly_find_line(assembly, body, offset, &line)) {
        add_line(&search->places, line);
    } else {
        search->places.has_others = true;
        report_missing_symbols(search);
    }
}

/* ---- Native offsets ---- */

/* An image's own methods come first, in order. Generic instances, from any assembly, follow. */
static bool is_own_method(const struct cp_msym_method *method)
{
    return method->index == cp_token_row_in(method->token, CP_TABLE_METHOD) - 1;
}

static bool points_suit(const struct cp_msym_method *method, const struct cp_assembly *assembly)
{
    uint32_t last;
    return !cp_seq_points_find(method->points, UINT32_MAX, &last) ||
           cp_il_starts_instruction(cp_assembly_il(assembly, method->token), last);
}

/* An msym holds no MVID, but that of another build is unlikely to suit every method. */
static bool suits_module(struct cp_stored_file *msym, const struct cp_stored_file *module)
{
    if (msym->compared_with != module) {
        msym->compared_with = module;
        msym->suits = true;
        CP_FOR_EACH(method, &msym->msym.methods)
            msym->suits =
                msym->suits && (!is_own_method(method) || points_suit(method, module->assembly));
    }
    return msym->suits;
}

static bool is_generic(const struct cp_metadata *metadata, uint32_t method)
{
    return cp_metadata_generic_count(metadata, method) ||
           cp_metadata_generic_count(metadata, cp_metadata_declaring_type(metadata, method));
}

static void add_from_msym(struct search *search, const struct cp_stored_file *msym, uint32_t body)
{
    const struct cp_frame_text *frame = search->frame;
    bool of_this_module = cp_is_msym_of(msym, search->module);
    bool generic = is_generic(search->module->types.metadata, body);
    size_t count;
    const struct cp_msym_method *methods = cp_msym_find(&msym->msym, body, &count);
    for (size_t i = 0; i < count; i++) {
        const struct cp_msym_method *method = &methods[i];
        uint32_t il_offset;
        if ((frame->method_index == CP_NO_METHOD_INDEX || frame->method_index == method->index) &&
            (is_own_method(method) ? of_this_module : generic) &&
            points_suit(method, search->module->assembly) &&
            cp_seq_points_find(method->points, frame->offset, &il_offset))
            add_il_offset(search, body, il_offset);
    }
}

static void add_from_namesakes(struct search *search, const cp_stored_files *files, uint32_t body)
{
    CP_FOR_EACH(each, files) {
        struct cp_stored_file *msym = *each;
        if (!cp_is_msym_of(msym, search->module) || !load_or_report(search, msym) ||
            !suits_module(msym, search->module))
            continue;
        add_from_msym(search, msym, body);
        if (search->frame->mvid.length)
            cp_note_warning(search->notes, CP_LINES_MISSING,
                            "frames of %s do not give its AOT id, so %s was matched by name",
                            search->module->name, msym->path);
    }
}

static void add_native_offset(struct search *search, uint32_t body)
{
    const struct cp_frame_text *frame = search->frame;
    if (!frame->mvid.length) {
        add_from_namesakes(search, &search->module->folder->files, body);
        return;
    }
    if (!frame->aotid.length) {
        /* Without an index either, the code may be the interpreter's or the JIT's. */
        if (frame->method_index != CP_NO_METHOD_INDEX)
            add_from_namesakes(search, cp_store_all(search->store), body);
        return;
    }

    /* The runtime prints the AOT id of the entry assembly, whatever the frame's own is. */
    const struct cp_store_folder *folder =
        folder_or_report(search, "AOTID", lower_case(frame->aotid).digits);
    bool of_other_module = false;
    for (size_t i = 0; folder && i < folder->files.count; i++) {
        struct cp_stored_file *msym = folder->files.items[i];
        of_other_module |= msym->is_msym && !cp_is_msym_of(msym, search->module);
        if (msym->is_msym && load_or_report(search, msym))
            add_from_msym(search, msym, body);
    }
    if (of_other_module)
        add_from_namesakes(search, cp_store_all(search->store), body);
}

/* ---- Modules ---- */

static void try_method(void *context, uint32_t method)
{
    struct search *search = context;
    search->named = search->module;
    uint32_t body = cp_frame_body(&search->module->types, search->frame, method);
    search->places.in_state_machine |= body != method;
    if (search->frame->form == CP_FRAME_MONO_IL && !search->frame->offset)
        search->places.lacks_offsets |= cp_takes_stack_trace(search->module->assembly, body);
    if (search->frame->form == CP_FRAME_MONO_NATIVE)
        add_native_offset(search, body);
    else
        add_il_offset(search, body, search->frame->offset);
}

static void try_module(struct search *search, struct cp_stored_file *module)
{
    search->module = module;
    cp_frame_match(&module->types, search->frame, try_method, search);
}

static void search_by_mvid(struct search *search)
{
    struct cp_guid_text mvid = lower_case(search->frame->mvid);
    struct cp_stored_file *module = cp_store_find_build(search->store, mvid.digits);
    if (module) {
        try_module(search, module);
        return;
    }
    const struct cp_store_folder *folder = folder_or_report(search, "MVID", mvid.digits);
    for (size_t i = 0; folder && i < folder->files.count; i++)
        load_or_report(search, folder->files.items[i]);
    if (!search->explained)
        cp_note_warning(search->notes, CP_LINES_MISSING, "%s/%s holds no assembly with that MVID",
                        search->store->path, mvid.digits);
    search->explained = true;
}

/* One build may lie both in its own folder and at the top of the store. */
static bool is_copy(struct cp_store *store, struct cp_stored_file *file)
{
    if (!file->original) {
        const struct cp_stored_file *first = cp_store_find_build(store, file->mvid.digits);
        file->original = first && strcmp(first->name, file->name) == 0 ? first : file;
    }
    return file->original != file;
}

static void search_by_name(struct search *search)
{
    struct cp_name_part name = search->frame->module;
    CP_FOR_EACH(each, cp_store_all(search->store)) {
        struct cp_stored_file *file = *each;
        if (file->is_msym || (name.length && !cp_name_is(name, file->name)))
            continue;
        /* A folder may hold native libraries. */
        if (name.length ? !load_or_report(search, file) : !cp_store_load(search->store, file))
            continue;
        if (!is_copy(search->store, file))
            try_module(search, file);
    }
}

static void explain_missing_line(const struct search *search)
{
    const struct cp_frame_text *frame = search->frame;
    struct cp_stored_file *named = search->named;
    int length = shown(frame->name);
    const char *name = frame->name.start;
    if (search->fitting) {
        if (first_time(search->fitting, WARNED_OF_LINE))
            cp_note_warning(search->notes, CP_LINES_MISSING,
                            "the symbols of %s give no line for frames such as %.*s",
                            search->fitting->name, length, name);
    } else if (named && frame->form == CP_FRAME_MONO_NATIVE) {
        if (first_time(named, WARNED_OF_NATIVE_OFFSET))
            cp_note_warning(search->notes, CP_LINES_MISSING,
                            "no msym file maps the native offsets of frames such as %.*s in %s; "
                            "only code compiled with --aot=msym-dir has one",
                            length, name, named->name);
    } else if (named) {
        if (first_time(named, WARNED_OF_OFFSET))
            cp_note_warning(search->notes, CP_LINES_MISSING, "offset 0x%x lies outside %.*s in %s",
                            frame->offset, length, name, named->path);
    } else if (!frame->mvid.length && !frame->module.length) {
        cp_note_warning(search->notes, CP_LINES_MISSING,
                        "some frames name no module, and fit no assembly in %s",
                        search->store->path);
    } else if (!search->module) {
        cp_note_warning(search->notes, CP_LINES_MISSING, "no lines for %.*s: it is not in %s",
                        shown(frame->module), frame->module.start, search->store->path);
    } else if (first_time(search->module, WARNED_OF_METHOD)) {
        cp_note_warning(search->notes, CP_LINES_MISSING,
                        "no stored build of %s fits frames such as %.*s", search->module->name,
                        length, name);
    }
}

struct cp_places cp_locate_frame(struct cp_store *store, const struct cp_frame_text *frame,
                                 struct cp_notes *notes)
{
    struct search search = {.store = store, .frame = frame, .notes = notes};
    if (frame->mvid.length)
        search_by_mvid(&search);
    else
        search_by_name(&search);

    if (!search.places.count && !search.explained)
        explain_missing_line(&search);
    if (search.build_count > 1 && first_time(search.fitting, WARNED_OF_BUILDS))
        cp_note_warning(notes, CP_LINES_MISSING,
                        "%zu stored builds of %s fit frames such as %.*s; where their lines "
                        "differ, each is listed",
                        search.build_count, search.fitting->name, shown(frame->name),
                        frame->name.start);
    return search.places;
}
