cli_sources = files(
  'command.c',
  'inspection.c',
  'json_output.c',
  'main.c',
  'ps.c',
  'stack.c',
  'stack_groups.c',
  'stack_json.c',
  'stack_text.c',
  'support.c',
  'terminal.c',
  'utf8.c',
)
