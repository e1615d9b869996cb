#include "target/stores/curl.h"

cp_status cp_curl_bind(CP_UNUSED struct cp_curl *curl, struct clrpeek_error *error)
{
    return cp_fail(error, CLRPEEK_UNSUPPORTED,
                   "the static executable cannot load libcurl, which symbol servers need; fetch "
                   "with a packaged clrpeek or with dotnet-symbol, whose cache this one reads");
}
