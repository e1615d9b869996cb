/* An assembly, verified with no references but itself. Seed it with assemblies. */
#include "ilverify/verify.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cp_assembly *assembly;
    if (cp_assembly_open((struct cp_span){data, size}, CP_IMAGE_FILE, NULL, NULL, &assembly, NULL))
        return 0;
    struct cp_references references = {0};
    struct clrpeek_verify_il_options options = {0};
    const struct clrpeek_il_report *report = NULL;
    if (!cp_references_add_assembly(&references, cp_assembly_metadata(assembly)))
        abort();
    cp_status status = cp_il_verify(assembly, &references, &options, &report, NULL);
    if (status != CLRPEEK_OK && status != CLRPEEK_LIMIT)
        abort(); /* damage is a finding, not a failure */
    cp_il_report_free(report);
    cp_references_deinit(&references);
    cp_assembly_close(assembly);
    return 0;
}
