cli_sources += files('objects.c')
