#include "profiler/coverage.h"

#include "format/mdb.h"
#include "format/pdb.h"

struct listing {
    struct cp_covered_assembly *assembly;
    struct cp_mdb mdb; /* zeroed if the symbols are a PDB */
    CP_VECTOR(struct cp_statement) statements;
    uint32_t document; /* of the last statement */
};

static void add_statement(struct listing *listing, uint32_t token, uint32_t document,
                          struct cp_statement statement)
{
    size_t count = listing->statements.count;
    const struct cp_statement *last = count ? &listing->statements.items[count - 1] : NULL;
    /* Of several at one offset, only the last has code. */
    if (last && last->il_offset == statement.il_offset)
        listing->statements.count--;
    struct cp_source_line source = {.file = last ? last->file : NULL};
    if ((!last || document != listing->document) &&
        !cp_assembly_find_line(listing->assembly->file, token, statement.il_offset, &source))
        return;
    listing->document = document;
    statement.file = source.file;
    cp_require_memory(cp_vector_push(&listing->statements, statement));
}

static void list_statements(struct listing *listing, uint32_t token)
{
    listing->statements.count = 0;
    for (struct cp_mdb_lines lines = cp_mdb_lines(&listing->mdb, token);
         cp_mdb_lines_next(&lines);) {
        if (!lines.row.hidden)
            add_statement(
                listing, token, lines.row.source,
                (struct cp_statement){.il_offset = lines.row.il_offset, .line = lines.row.line});
    }
    struct cp_sequence_points points =
        cp_pdb_sequence_points(cp_assembly_pdb(listing->assembly->file), token);
    for (const struct cp_sequence_point *point = &points.point; cp_sequence_points_next(&points);) {
        if (!point->hidden)
            add_statement(listing, token, point->document,
                          (struct cp_statement){.il_offset = point->il_offset,
                                                .line = point->line,
                                                .column = point->column});
    }
}

static bool matches(const struct cp_filter *filter, const struct cp_method_def *method)
{
    const char *name = cp_metadata_method_name(method->metadata, method->token);
    CP_FOR_EACH(pattern, &filter->methods) {
        if (cp_pattern_matches_name(*pattern, name) &&
            cp_pattern_matches_class(*pattern, method->metadata, method->type) &&
            cp_pattern_matches_arguments(*pattern, method))
            return true;
    }
    return false;
}

static const char *keep(const struct cp_text *text, struct cp_arena *arena)
{
    const char *kept = cp_text_keep(text, arena);
    return kept ? kept : "?";
}

static struct cp_covered_method describe(struct listing *listing,
                                         const struct cp_method_def *definition)
{
    struct cp_arena *arena = &listing->assembly->arena;
    CP_AUTO_TEXT struct cp_text class = {0}, signature = {0};
    cp_spell_mono_class(&class, definition->metadata, definition->type);
    cp_text_append(&signature, "(");
    for (uint32_t i = 0; i < definition->signature.parameter_count; i++) {
        cp_text_append(&signature, i ? "," : "");
        cp_spell_parameter_type(&signature, CLRPEEK_SPELLING_MONO, definition, i);
    }
    cp_text_append(&signature, ")");
    size_t count = listing->statements.count;
    struct cp_statement *statements =
        cp_arena_copy(arena, listing->statements.items, count * sizeof(*statements));
    cp_require_memory(statements);
    return (struct cp_covered_method){
        definition->token,
        definition->type,
        keep(&class, arena),
        cp_metadata_method_name(definition->metadata, definition->token),
        keep(&signature, arena),
        statements,
        count};
}

void cp_coverage_list(struct cp_covered_assembly *assembly,
                      const struct cp_profiler_options *options)
{
    const struct cp_metadata *metadata = cp_assembly_metadata(assembly->file);
    struct listing listing = {.assembly = assembly};
    bool is_mdb;
    struct cp_span symbols = cp_assembly_symbol_file(assembly->file, &is_mdb);
    if (is_mdb && cp_mdb_init(&listing.mdb, symbols, NULL))
        return;
    assembly->method_count = cp_metadata_row_count(metadata, CP_TABLE_METHOD);
    assembly->methods =
        cp_arena_new(&assembly->arena, struct cp_covered_method, assembly->method_count + 1);
    cp_require_memory(assembly->methods);

    for (uint32_t i = 0; i < assembly->method_count; i++) {
        uint32_t token = cp_token(CP_TABLE_METHOD, i + 1);
        list_statements(&listing, token);
        CP_CLEANUP(cp_arena_deinit) struct cp_arena scratch = {0};
        struct cp_method_def method;
        if (listing.statements.count && !cp_method_def_read(metadata, token, &scratch, &method) &&
            (!options->include.methods.count || matches(&options->include, &method)) &&
            !matches(&options->exclude, &method))
            assembly->methods[i] = describe(&listing, &method);
    }
    cp_vector_deinit(&listing.statements);
}

struct cp_covered_method *cp_coverage_method(const struct cp_covered_assembly *assembly,
                                             uint32_t token)
{
    size_t index = (size_t)cp_token_row_in(token, CP_TABLE_METHOD) - 1;
    return index < assembly->method_count && assembly->methods[index].statement_count
               ? &assembly->methods[index]
               : NULL;
}

static int compare_offset(const void *key, const void *item)
{
    uint32_t wanted = *(const uint32_t *)key,
             found = ((const struct cp_statement *)item)->il_offset;
    return (wanted > found) - (wanted < found);
}

void cp_coverage_add(struct cp_covered_method *method, uint32_t il_offset, uint32_t hits)
{
    struct cp_statement *statement =
        bsearch(&il_offset, method->statements, method->statement_count, sizeof(*statement),
                compare_offset);
    if (statement)
        statement->hits += hits;
}
