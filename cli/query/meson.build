cli_sources += files('address.c', 'query.c', 'session.c', 'suggestion.c', 'table.c')
subdir('objects')
subdir('values')
