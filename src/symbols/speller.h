/* The state of spelling one name, shared by the files that spell. */
#pragma once

#include "symbols/csharp_names.h"
#include "symbols/generated_name.h"

enum {
    CP_SPELLER_DEPTH_MAX = 2 * CP_SIGNATURE_MAX_DEPTH
};

struct cp_speller {
    struct cp_text *text;
    struct cp_name_scope scope; /* its metadata is never NULL */
    struct cp_arena arena;
    unsigned depth;
    size_t signature_bytes_left; /* TypeSpecs can refer to each other without end */
};

struct cp_speller cp_speller_over(struct cp_text *text, const struct cp_name_scope *scope);
void cp_speller_deinit(struct cp_speller *speller);

#define CP_AUTO_SPELLER CP_CLEANUP(cp_speller_deinit)

/* Sets the text's `failed` unless `condition` holds. False if the text has failed. */
bool cp_speller_require(struct cp_speller *speller, bool condition);

/* Call before decoding a signature. False if the text has failed. */
bool cp_speller_afford(struct cp_speller *speller, struct cp_span signature);

/* False if the text has failed. */
bool cp_speller_decode_type_spec(struct cp_speller *speller, uint32_t token,
                                 struct cp_sig_type *type);

/* `unknown` and the index stand for a parameter that has no name either, as in IL. */
void cp_spell_generic_argument(struct cp_speller *speller, uint32_t owner,
                               struct cp_type_arguments arguments, uint32_t index,
                               const char *unknown);

/* A CP_ELEMENT_VAR or CP_ELEMENT_MVAR, in the speller's scope. */
void cp_spell_variable(struct cp_speller *speller, const struct cp_sig_type *type);

/* The rest spell as C# does. */

/* `Shop.Outer<int>.Inner`, and never a keyword. */
void cp_spell_class(struct cp_speller *speller, uint32_t type, struct cp_type_arguments arguments);

/* `<int, T>`: those of `owner`'s generic parameters from `first` up to `end`, if any. */
void cp_spell_generic_arguments(struct cp_speller *speller, uint32_t owner,
                                struct cp_type_arguments arguments, uint32_t first, uint32_t end);

/* One parameter's type. `method`, if not 0, tells `out` and `in` from `ref`. */
void cp_spell_parameter(struct cp_speller *speller, const struct cp_sig_method *signature,
                        uint32_t index, uint32_t method);

/* The first `count` parameters, likewise. */
void cp_spell_parameters(struct cp_speller *speller, const struct cp_sig_method *signature,
                         uint32_t count, uint32_t method);

/* A type's own name without its arity: `List`. */
struct cp_name_part cp_bare_type_name(const struct cp_metadata *metadata, uint32_t type);
