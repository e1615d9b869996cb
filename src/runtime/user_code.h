/* Whose code an assembly is: the user's, a package's or the framework's.
 *
 * The user's code is the program's own projects. It is where an answer points first, and where a
 * missing PDB deserves a warning. A program that the .NET SDK built lists them in its deps.json,
 * which is read when the target is opened, so that no pause pays for it. Any other assembly is
 * judged by what it says of itself; docs/user-code.md has the rules. */
#pragma once

#include "symbols/assembly.h"
#include "target/source.h"

/* A zeroed one knows nothing of the program, and judges each assembly by itself. */
struct cp_user_code {
    const char *const *patterns; /* globs for more assemblies that count; borrowed */
    size_t pattern_count;

    /* Private. */
    const char *program;  /* the file name of the entry assembly, or else of the executable */
    struct cp_map listed; /* what deps.json says, by the hash of an assembly's name */
    struct cp_arena arena;
};

/* Reads the deps.json of the program and of each plug-in that it has mapped. `program` is what
 * cp_source_name_program() gave. A file that is there but of no use is a warning of the source. */
void cp_user_code_load(struct cp_user_code *code, struct cp_source *source, const char *program);

void cp_user_code_deinit(struct cp_user_code *code);

/* `module` is a file name, such as "Shop.dll". `path` and `assembly` are NULL where unknown. */
enum clrpeek_origin cp_user_code_judge(const struct cp_user_code *code, const char *module,
                                       const char *path, struct cp_assembly *assembly);
