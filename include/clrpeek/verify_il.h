/* Checking an assembly file's metadata and IL, with no runtime. Part of <clrpeek/clrpeek.h>. */
#ifndef CLRPEEK_VERIFY_IL_H
#define CLRPEEK_VERIFY_IL_H

#include <clrpeek/methods.h>
#include <clrpeek/stacks.h>

#ifdef __cplusplus
extern "C" {
#endif

enum clrpeek_il_severity {
    CLRPEEK_IL_NOT_CHECKED = 1,    /* it depends on a reference that is missing */
    CLRPEEK_IL_NOT_VERIFIABLE = 2, /* legal, but not provably type-safe */
    CLRPEEK_IL_INVALID = 3,        /* a runtime cannot be relied on to run it */
};

struct clrpeek_il_finding {
    uint32_t severity; /* enum clrpeek_il_severity */
    uint32_t token;    /* of the method, or of the row at fault; 0 for a header or heap */
    const char *rule;  /* a lasting name, such as "stack-underflow" */
    const char *message;
    const char *method;      /* in CLRPEEK_SPELLING_MONO; NULL unless `token` is a method's */
    const char *subject;     /* for any other row, its table and name */
    const char *instruction; /* NULL unless the finding is about one */
    const char *expected, *found;
    const char *file;
    uint32_t line;      /* if there is a file */
    uint32_t il_offset; /* CLRPEEK_NO_OFFSET unless there is an instruction */
};

/* What the findings come to. The values are the exit codes of Mono's pedump. */
enum clrpeek_il_verdict {
    CLRPEEK_IL_VERDICT_CLEAN = 0,
    CLRPEEK_IL_VERDICT_UNKNOWN = 1, /* nothing is invalid, but not all could be checked */
    CLRPEEK_IL_VERDICT_NOT_VERIFIABLE = 2,
    CLRPEEK_IL_VERDICT_INVALID = 3,
};

struct clrpeek_il_report {
    const struct clrpeek_il_finding *const *findings; /* by token, then by offset */
    size_t finding_count;
    const char *const *missing_references; /* a sentence for each assembly, type or member */
    size_t missing_reference_count;
    uint64_t method_count; /* of the bodies that were looked at */
    uint32_t verdict;      /* enum clrpeek_il_verdict */
    uint32_t padding;
};

enum clrpeek_verify_il_flags {
    CLRPEEK_VERIFY_IL_SKIP_METADATA = 1 << 0,
    CLRPEEK_VERIFY_IL_SKIP_CODE = 1 << 1,
};

struct clrpeek_verify_il_options {
    size_t size;
    uint64_t flags; /* enum clrpeek_verify_il_flags */
    /* Searched before the assembly's own folder and the installed framework. */
    const char *const *reference_folders;
    size_t reference_folder_count;
    const struct clrpeek_pattern *pattern; /* narrows the types and bodies; may be NULL */
};

/* Findings are no failure; a file that cannot be read as an assembly is. It may use several
 * threads. The caller frees the report. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status
clrpeek_verify_il(const char *path, const struct clrpeek_verify_il_options *options,
                  const struct clrpeek_il_report **report, struct clrpeek_error *error);

/* Accepts NULL. */
CLRPEEK_API void clrpeek_il_report_free(const struct clrpeek_il_report *report);

#ifdef __cplusplus
}
#endif

#endif
