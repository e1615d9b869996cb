/* Any bytes as each form of image, with its types and methods named. Seed it with assemblies. */
#include "format/il.h"
#include "symbols/assembly.h"
#include "symbols/awaits.h"
#include "symbols/csharp_names.h"

enum {
    ROWS_TRIED = 200
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void use_row(struct cp_assembly *assembly, uint32_t row)
{
    static const char *const arguments[] = {"int", NULL};
    struct cp_name_scope scope = {.metadata = cp_assembly_metadata(assembly),
                                  .type_arguments = {arguments, CP_COUNT_OF(arguments)},
                                  .method_arguments = {arguments, 1}};
    uint32_t method = cp_token(CP_TABLE_METHOD, row);
    CP_AUTO_TEXT struct cp_text type_name = {0};
    CP_AUTO_TEXT struct cp_text method_name = {0};
    cp_name_type_def(&type_name, &scope, cp_token(CP_TABLE_TYPE_DEF, row));
    cp_name_method_def(&method_name, &scope, method);
    cp_assembly_local_signature(assembly, method);
    cp_metadata_find_method(scope.metadata, cp_token(CP_TABLE_TYPE_DEF, row), "MoveNext");
    struct cp_cursor code = cp_cursor_at(cp_assembly_il(assembly, method), 0);
    for (struct cp_await await; cp_await_next(&code, scope.metadata, "<>1__state", &await);)
        continue;
    cp_is_runtime_async(scope.metadata, method);
    code = cp_cursor_at(cp_assembly_il(assembly, method), 0);
    for (struct cp_runtime_await await; cp_runtime_await_next(&code, scope.metadata, &await);)
        continue;
    cp_assembly_il_clause(assembly, method, row % 3, &(struct cp_il_clause){0});
    struct cp_source_line line;
    cp_assembly_find_line(assembly, method, row, &line);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (enum cp_image_form form = CP_IMAGE_FILE; form <= CP_IMAGE_METADATA; form++) {
        struct cp_assembly *assembly;
        if (cp_assembly_open((struct cp_span){data, size}, form, NULL, NULL, &assembly, NULL))
            continue;
        const struct cp_metadata *metadata = cp_assembly_metadata(assembly);
        uint64_t rows = cp_min(cp_metadata_row_count(metadata, CP_TABLE_METHOD), ROWS_TRIED);
        for (uint32_t row = 0; row <= rows + 1; row++)
            use_row(assembly, row);
        cp_metadata_find_type(metadata, "Shop", "Cart");
        cp_assembly_close(assembly);
    }
    return 0;
}
