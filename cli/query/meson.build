cli_sources += files(
  'address.c', 'address_syntax.c', 'commands.c', 'completion.c', 'database.c', 'editor.c',
  'history_file.c', 'listing.c', 'mistakes.c', 'private_copy.c', 'prompt.c', 'query.c', 'result.c',
  'rows.c', 'session.c', 'snapshot_tables.c', 'statement.c', 'suggestion.c', 'table.c', 'tokens.c',
)
subdir('objects')
subdir('values')
