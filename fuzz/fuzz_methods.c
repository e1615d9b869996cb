/* Type arguments, a NUL, and an assembly, whose methods are spelt and laid out for both runtimes.
 * Seed it with assemblies, each after some text and a NUL. */
#include "analysis/methods/search.h"
#include "arch/arm64.h"
#include "arch/x86_64.h"
#include "base/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void describe(struct cp_assembly *assembly, const char *type_arguments, uint32_t spelling,
                     const struct cp_cpu *cpu)
{
    struct cp_references references = {0};
    struct cp_arena arena = {0};
    struct cp_notes notes = {0};
    struct cp_method_setting setting = {&references, cpu, spelling % 2, &arena, &notes};
    struct cp_image image = {.assembly = assembly};
    struct clrpeek_methods_options options = {.flags = CLRPEEK_METHODS_LAYOUT,
                                              .type_arguments =
                                                  *type_arguments ? type_arguments : NULL,
                                              .spelling = spelling};
    const struct clrpeek_methods *methods;
    if (!cp_references_add_assembly(&references, cp_assembly_metadata(assembly)) ||
        cp_methods_find_in_module(&setting,
                                  &(struct cp_loaded_module){.name = "fuzz", .image = &image},
                                  &options, &methods, NULL) != CLRPEEK_OK)
        abort(); /* damage is never a failure */
    cp_notes_deinit(&notes);
    cp_arena_deinit(&arena);
    cp_references_deinit(&references);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CP_AUTO_TEXT struct cp_text copy = {0};
    cp_text_append_bytes(&copy, (const char *)data, strnlen((const char *)data, size));
    const char *text = copy.data;
    struct cp_assembly *assembly;
    if (!text || cp_assembly_open(cp_span_from((struct cp_span){data, size}, strlen(text) + 1),
                                  CP_IMAGE_FILE, NULL, NULL, &assembly, NULL) != CLRPEEK_OK)
        return 0;
    for (uint32_t spelling = 0; spelling <= CLRPEEK_SPELLING_MONO; spelling++)
        describe(assembly, text, spelling, size % 2 ? &cp_cpu_arm64 : &cp_cpu_x86_64);
    cp_assembly_close(assembly);
    return 0;
}
