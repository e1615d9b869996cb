library_sources += files('classlib.c', 'missing.c')
