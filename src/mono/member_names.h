/* Naming a method by the token with which IL calls it, as an AOT image does for some instances. */
#pragma once

#include "base/text.h"
#include "format/metadata.h"

/* `token` is a MemberRef or a MethodSpec. Damaged metadata sets the text's `failed`. */
void cp_mono_name_member(struct cp_text *text, const struct cp_metadata *metadata, uint32_t token);
