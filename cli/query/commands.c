#include "query/commands.h"

#include <histedit.h>
#include <string.h>

#include "common/terminal.h"

const struct command *const PROMPT_COMMANDS[] = {
    &why_command,    &show_command,    &heap_command,  &roots_command,
    &stack_command,  &threads_command, &async_command, &requests_command,
    &report_command, &verify_command,  NULL,
};

const struct command *prompt_command_named(struct token word)
{
    const struct command *const *each = PROMPT_COMMANDS;
    while (*each && !token_is(word, (*each)->name))
        each++;
    return *each;
}

static const char *operands_of(const struct command *command)
{
    return command->operands + strlen("TARGET");
}

static enum exit_code run_words(const struct arguments *outer, const struct command *command,
                                int count, const char **given)
{
    static char target[] = "TARGET";
    char **words = allocate((size_t)count + 2, sizeof(*words));
    words[0] = (char *)given[0];
    words[1] = target;
    for (int i = 1; i < count; i++)
        words[i + 1] = (char *)given[i];
    enum exit_code code = command_run_within(outer, command, count + 1, words);
    free(words);
    return code;
}

enum exit_code prompt_command_run(const struct arguments *outer, const struct command *command,
                                  const char *line)
{
    size_t length = strlen(line);
    while (length && strchr("; \t\r\n", line[length - 1]))
        length--;
    char *trimmed = format_text("%.*s", (int)length, line);
    Tokenizer *tokenizer = tok_init(NULL);
    if (!tokenizer)
        exit_without_memory();
    int count;
    const char **words;
    enum exit_code code = EXIT_USAGE;
    if (tok_str(tokenizer, trimmed, &count, &words) != 0 || !count)
        report_error("a quote is left open in this command, or it is not UTF-8");
    else
        code = run_words(outer, command, count, words);
    tok_end(tokenizer);
    free(trimmed);
    return code;
}

void prompt_commands_print(struct cp_sink *out)
{
    for (const struct command *const *each = PROMPT_COMMANDS; *each; each++) {
        char *usage = format_text("%s%s", (*each)->name, operands_of(*each));
        print_styled(out, STYLE_HEADING, "  %-18s", usage);
        cp_print(out, " %s\n", (*each)->summary);
        free(usage);
    }
}
