/* A method and its types, spelt as C#, reflection or Mono does. Damaged metadata sets the text's
 * `failed`. */
#pragma once

#include <clrpeek/methods.h>

#include "base/text.h"
#include "format/metadata.h"
#include "format/signature.h"

struct cp_method_def {
    const struct cp_metadata *metadata; /* from cp_assembly_metadata */
    uint32_t type, token;
    struct cp_sig_method signature;
};

/* The signature's tree lives in `arena`. */
CP_CHECKED cp_status cp_method_def_read(const struct cp_metadata *metadata, uint32_t token,
                                        struct cp_arena *arena, struct cp_method_def *method);

/* These give the fields of a struct clrpeek_method. */
void cp_spell_full_name(struct cp_text *text, enum clrpeek_spelling spelling,
                        const struct cp_method_def *method);
void cp_spell_signature(struct cp_text *text, enum clrpeek_spelling spelling,
                        const struct cp_method_def *method);
void cp_spell_result_type(struct cp_text *text, enum clrpeek_spelling spelling,
                          const struct cp_method_def *method);
void cp_spell_parameter_type(struct cp_text *text, enum clrpeek_spelling spelling,
                             const struct cp_method_def *method, uint32_t index);

/* A TypeDef or TypeRef as Mono spells it: "Shop.Outer`1/Inner". */
void cp_spell_mono_class(struct cp_text *text, const struct cp_metadata *metadata, uint32_t type);
