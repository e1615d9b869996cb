/* classlib_rows CORE-ASSEMBLY MAJOR: the tables for that class library, a row on each line, as
 * "KIND ID OWNER IS-OPTIONAL NAMES". */
#include <stdio.h>
#include <stdlib.h>

#include "classlib/classlib.h"

int main(int count, char **words)
{
    static const char *const kinds[] = {
        [CP_ROW_TYPE] = "type",     [CP_ROW_FIELD] = "field",     [CP_ROW_STATIC] = "static",
        [CP_ROW_METHOD] = "method", [CP_ROW_OUTSIDE] = "outside",
    };
    struct cp_arena arena = {0};
    struct cp_classlib library = {0};
    bool is_known = count == 3 && cp_classlib_for(words[1], (unsigned)strtoul(words[2], NULL, 10),
                                                  &arena, &library) == CLRPEEK_OK;
    CP_FOR_EACH_ROW(row, &library)
        printf("%s %u %u %d %s\n", kinds[row->kind], row->id, row->owner, row->is_optional,
               row->names);
    cp_arena_deinit(&arena);
    return !is_known;
}
