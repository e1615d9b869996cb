#include "query/objects/objects.h"

#include "query/objects/parts.h"

int query_objects_register(struct query_session *session)
{
    static int (*const PARTS[])(struct query_session * session) = {
        query_generations_register,  query_objects_table_register, query_refs_table_register,
        query_census_table_register, query_field_register,
    };
    int code = SQLITE_OK;
    for (size_t i = 0; !code && i < COUNT_OF(PARTS); i++)
        code = PARTS[i](session);
    return code;
}

char *query_objects_rewrite(struct query_session *session, const char *sql)
{
    return query_totals_rewrite(session, sql) ?: query_field_hints_add(sql);
}
