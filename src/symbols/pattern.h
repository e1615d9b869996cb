/* Mono's method descriptions, `[Namespace.]Class:Method[(arguments)]`, and globs in them.
 * docs/methods.md gives the rules. */
#pragma once

#include "symbols/spellings.h"

enum {
    CP_PATTERN_MAX = 16 * 1024
};

CP_CHECKED cp_status cp_pattern_parse(const char *text, struct clrpeek_pattern **pattern,
                                      struct clrpeek_error *error);
void cp_pattern_free(struct clrpeek_pattern *pattern);

/* A method matches if all three hold. They are apart since each costs more than the one before. */
bool cp_pattern_matches_class(const struct clrpeek_pattern *pattern,
                              const struct cp_metadata *metadata, uint32_t type);
bool cp_pattern_matches_name(const struct clrpeek_pattern *pattern, const char *name);
bool cp_pattern_matches_arguments(const struct clrpeek_pattern *pattern,
                                  const struct cp_method_def *method);
