/* Prints what the readers make of an assembly.
 *
 *   metadata dump|dump-loaded FILE     rows, signatures and symbols, as metadata_oracle prints them
 *   metadata names FILE [ARGUMENT...]  each method's name and lines, with these generic arguments
 *   metadata symbols FILE [FOLDER...]  the outcome of the search for its PDB
 */
#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"
#include "format/pdb.h"
#include "symbols/assembly.h"
#include "symbols/csharp_names.h"

#define FOR_EACH_TOKEN(token, metadata, table)                                                     \
    for (uint32_t token = cp_token(table, 1); cp_metadata_has(metadata, token); (token)++)

static void print_method_signature(const struct cp_sig_method *method);

static void print_type(const struct cp_sig_type *type)
{
    printf("(%s%x %x", type->pinned ? "pinned " : "", type->element, type->token | type->number);
    if (type->inner)
        print_type(type->inner);
    for (uint32_t i = 0; i < type->argument_count; i++)
        print_type(&type->arguments[i]);
    if (type->method)
        print_method_signature(type->method);
    printf(")");
}

static void print_method_signature(const struct cp_sig_method *method)
{
    printf("[%u %u %u %u]", method->convention, method->has_this, method->generic_count,
           method->fixed_count);
    print_type(&method->result);
    for (uint32_t i = 0; i < method->parameter_count; i++)
        print_type(&method->parameters[i]);
}

static void print_rows(struct cp_rows rows)
{
    for (uint32_t i = 0; i < rows.count; i++)
        printf(" %x", cp_rows_token(&rows, i));
}

static void print_generics(const struct cp_metadata *metadata, uint32_t owner)
{
    for (uint32_t i = 0; i < cp_metadata_generic_count(metadata, owner); i++)
        printf(" <%s>", cp_metadata_generic_name(metadata, owner, i));
}

static void dump_layout(const struct cp_metadata *metadata)
{
    for (unsigned i = 0; i < CP_TABLE_COUNT; i++) {
        const struct cp_metadata_table *table = &metadata->tables[i];
        if (table->row_count)
            printf("table %x %u %u %td\n", i, table->row_count, table->row_size,
                   table->rows - metadata->tables[0].rows);
    }
}

static void dump_types(const struct cp_metadata *metadata, enum cp_table table)
{
    FOR_EACH_TOKEN(type, metadata, table)
    {
        printf("%x %s %s %x %x", type, cp_metadata_type_namespace(metadata, type),
               cp_metadata_type_name(metadata, type), cp_metadata_enclosing_type(metadata, type),
               cp_metadata_cell_token(metadata, CP_COLUMN_TYPE_DEF_EXTENDS,
                                      cp_token_row_in(type, CP_TABLE_TYPE_DEF)));
        print_rows(cp_metadata_type_fields(metadata, type));
        print_rows(cp_metadata_type_methods(metadata, type));
        print_rows(cp_metadata_find(metadata, CP_COLUMN_ATTRIBUTE_PARENT, type));
        print_generics(metadata, type);
        puts("");
    }
}

static void dump_fields(const struct cp_metadata *metadata, struct cp_arena *arena)
{
    FOR_EACH_TOKEN(field, metadata, CP_TABLE_FIELD)
    {
        printf("%x %s %x %x ", field, cp_metadata_field_name(metadata, field),
               cp_metadata_field_flags(metadata, field),
               cp_metadata_declaring_type(metadata, field));
        struct cp_sig_type type;
        if (!cp_sig_decode_field(cp_metadata_field_signature(metadata, field), arena, &type))
            print_type(&type);
        puts("");
    }
}

/* For tables whose rows have a parent, something that they refer to, or both, and a blob. */
static void dump_links(const struct cp_metadata *metadata, enum cp_column first,
                       enum cp_column second, enum cp_column blob)
{
    FOR_EACH_TOKEN(token, metadata, metadata->columns[blob].table)
    {
        uint32_t row = cp_token_row(token);
        printf("%x %x %x %zu\n", token, cp_metadata_cell_token(metadata, first, row),
               cp_metadata_cell_token(metadata, second, row),
               cp_metadata_cell_blob(metadata, blob, row).size);
    }
}

static void dump_method(struct cp_assembly *assembly, uint32_t method, struct cp_arena *arena)
{
    const struct cp_metadata *metadata = cp_assembly_metadata(assembly);
    printf("%x %s %x %x", method, cp_metadata_method_name(metadata, method),
           cp_metadata_method_flags(metadata, method),
           cp_metadata_declaring_type(metadata, method));
    print_generics(metadata, method);
    struct cp_sig_method signature;
    if (!cp_sig_decode_method(cp_metadata_method_signature(metadata, method), arena, &signature)) {
        print_method_signature(&signature);
        for (uint32_t i = 0; i < signature.parameter_count; i++)
            printf(" %s", cp_metadata_parameter_name(metadata, method, i));
    }
    struct cp_sig_locals locals;
    if (cp_sig_decode_locals(cp_assembly_local_signature(assembly, method), arena, &locals))
        locals.count = 0;
    for (uint32_t i = 0; i < locals.count; i++)
        print_type(&locals.types[i]);
    puts("");

    const struct cp_metadata *pdb = cp_assembly_pdb(assembly);
    if (cp_pdb_kickoff_method(pdb, method))
        printf("kickoff %x\n", cp_pdb_kickoff_method(pdb, method));
    struct cp_sequence_points points = cp_pdb_sequence_points(pdb, method);
    while (cp_sequence_points_next(&points)) {
        struct cp_sequence_point at = points.point;
        printf("point %u", at.il_offset);
        if (!at.hidden)
            printf(" %u:%u-%u:%u", at.line, at.column, at.end_line, at.end_column);
        struct cp_source_line line;
        if (cp_assembly_find_line(assembly, method, at.il_offset, &line))
            printf(" %s:%u", line.file, line.line);
        for (uint32_t slot = 0; slot < locals.count; slot++) {
            const char *name = cp_assembly_local_name(assembly, method, at.il_offset, slot);
            if (name)
                printf(" %u=%s", slot, name);
        }
        puts("");
    }
}

static void dump(struct cp_assembly *assembly)
{
    const struct cp_metadata *metadata = cp_assembly_metadata(assembly);
    CP_CLEANUP(cp_arena_deinit) struct cp_arena arena = {0};
    printf("%s %s ", cp_metadata_assembly_name(metadata), cp_assembly_module_name(assembly));
    struct cp_span mvid = cp_metadata_mvid(metadata);
    for (size_t i = 0; i < mvid.size; i++)
        printf("%02X", mvid.data[i]);
    puts("");
    dump_layout(metadata);
    dump_layout(cp_assembly_pdb(assembly));
    dump_types(metadata, CP_TABLE_TYPE_REF);
    dump_types(metadata, CP_TABLE_TYPE_DEF);
    dump_fields(metadata, &arena);
    dump_links(metadata, CP_COLUMN_ATTRIBUTE_PARENT, CP_COLUMN_ATTRIBUTE_CONSTRUCTOR,
               CP_COLUMN_ATTRIBUTE_VALUE);
    dump_links(metadata, CP_COLUMN_MEMBER_REF_PARENT, CP_COLUMN_MEMBER_REF_PARENT,
               CP_COLUMN_MEMBER_REF_SIGNATURE);
    dump_links(metadata, CP_COLUMN_CONSTANT_PARENT, CP_COLUMN_CONSTANT_PARENT,
               CP_COLUMN_CONSTANT_VALUE);
    dump_links(metadata, CP_COLUMN_METHOD_SPEC_METHOD, CP_COLUMN_METHOD_SPEC_METHOD,
               CP_COLUMN_METHOD_SPEC_ARGUMENTS);
    FOR_EACH_TOKEN(method, metadata, CP_TABLE_METHOD)
    dump_method(assembly, method, &arena);
}

/* The arguments go to a method's type first, and those left over to the method. */
static void print_names(struct cp_assembly *assembly, struct cp_type_arguments arguments)
{
    const struct cp_metadata *metadata = cp_assembly_metadata(assembly);
    const struct cp_metadata *pdb = cp_assembly_pdb(assembly);
    FOR_EACH_TOKEN(method, metadata, CP_TABLE_METHOD)
    {
        uint32_t type = cp_metadata_declaring_type(metadata, method);
        size_t of_type = cp_min(arguments.count, cp_metadata_generic_count(metadata, type));
        struct cp_name_scope scope = {
            .metadata = metadata,
            .type_arguments = {arguments.names, of_type},
            .method_arguments = {arguments.names + of_type, arguments.count - of_type}};
        CP_AUTO_TEXT struct cp_text name = {0};
        cp_name_method_def(&name, &scope, method);
        printf("%x\t%x\t%s\t", method, cp_pdb_kickoff_method(pdb, method),
               name.failed ? "" : name.data);
        struct cp_sequence_points points = cp_pdb_sequence_points(pdb, method);
        while (cp_sequence_points_next(&points)) {
            if (!points.point.hidden)
                printf(" %u", points.point.line);
        }
        puts("");
    }
}

static void print_symbol_state(struct cp_assembly *assembly)
{
    const char *reason;
    enum cp_symbol_state state = cp_assembly_symbol_state(assembly, &reason);
    puts(state == CP_SYMBOLS_REJECTED ? reason : state == CP_SYMBOLS_LOADED ? "loaded" : "absent");
}

static cp_status open_path(CP_UNUSED void *context, const char *path, int *fd,
                           struct clrpeek_error *error)
{
    return cp_file_open(AT_FDCWD, path, fd, error);
}

int main(int count, const char **words)
{
    if (count < 3)
        return 2;
    const char *command = words[1], *path = words[2];
    struct cp_type_arguments rest = {words + 3, (size_t)count - 3};
    struct cp_symbol_search search = {.open_target_path = open_path};
    if (strcmp(command, "symbols") == 0) {
        search.folders = rest.names;
        search.folder_count = rest.count;
    }
    bool is_loaded = strcmp(command, "dump-loaded") == 0;

    CP_AUTO_CLOSE int fd = -1;
    CP_CLEANUP(cp_file_watch_deinit) struct cp_file_watch watch = {0};
    CP_AUTO_COPY struct cp_file_copy *file = NULL;
    search.watch = &watch;
    struct cp_assembly *assembly;
    struct clrpeek_error error;
    if (cp_file_open(AT_FDCWD, path, &fd, &error) ||
        cp_file_copy_open(fd, path, is_loaded ? NULL : &watch, &file, &error) ||
        (is_loaded
             ? cp_assembly_open(file->bytes, CP_IMAGE_LOADED, path, &search, &assembly, &error)
             : cp_assembly_open_file(file, 0, path, &search, &assembly, &error))) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    if (strcmp(command, "names") == 0)
        print_names(assembly, rest);
    else if (strcmp(command, "symbols") == 0)
        print_symbol_state(assembly);
    else
        dump(assembly);
    cp_assembly_close(assembly);
    return 0;
}
