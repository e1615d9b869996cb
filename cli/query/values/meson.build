cli_sources += files('values.c')
