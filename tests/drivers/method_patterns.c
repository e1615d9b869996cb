/* method_patterns ASSEMBLY: for each pattern on standard input, a line with the tokens that match,
 * or "invalid". */
#include <clrpeek/clrpeek.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int print_matches(struct clrpeek_assembly *assembly, const char *text)
{
    struct clrpeek_pattern *pattern;
    if (clrpeek_pattern_parse(text, &pattern, NULL) != CLRPEEK_OK) {
        puts("invalid");
        return 0;
    }
    struct clrpeek_methods_options options = {.size = sizeof(options), .pattern = pattern};
    const struct clrpeek_methods *found;
    enum clrpeek_status status = clrpeek_assembly_find_methods(assembly, &options, &found, NULL);
    for (size_t i = 0; !status && i < found->method_count; i++)
        printf("%u ", found->methods[i]->token);
    putchar('\n');
    clrpeek_pattern_free(pattern);
    return status != CLRPEEK_OK;
}

int main(int count, char **words)
{
    struct clrpeek_assembly *assembly;
    if (count != 2 || clrpeek_assembly_open(words[1], NULL, &assembly, NULL) != CLRPEEK_OK)
        return 1;
    char *line = NULL;
    size_t capacity = 0;
    int failed = 0;
    while (!failed && getline(&line, &capacity, stdin) > 0) {
        line[strcspn(line, "\n")] = '\0';
        failed = print_matches(assembly, line);
    }
    free(line);
    clrpeek_assembly_close(assembly);
    return failed;
}
