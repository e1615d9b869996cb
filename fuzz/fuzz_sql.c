/* What `query` does with a text before it runs it: cutting, rewriting, and explaining a mistake. */
#include <string.h>

#include "query/database.h"
#include "query/statement.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *sql = required(strndup((const char *)data, size));
    struct query_session session = {0};
    struct query_statement statement = {0};
    if (query_database_open(&session))
        query_statement_prepare(&session, &statement, sql);
    query_statement_free(&statement);
    query_database_close(&session);
    free(sql);
    return 0;
}
