/* Classes that mean more as text than as fields. Each call sets the value's `text` as the class's
 * own ToString would, and is false if the fields are not as expected. Those that may be long also
 * set its `length`, and are cut like a string. */
#pragma once

#include "analysis/values/reader.h"

typedef bool cp_object_speller(struct cp_value_reader *reader, struct cp_datum object,
                               struct clrpeek_value *value);

/* A Uri is spelt as it was given: its OriginalString. */
cp_object_speller cp_spell_uri, cp_spell_version, cp_spell_string_builder, cp_spell_ip_address,
    cp_spell_ip_end_point;
