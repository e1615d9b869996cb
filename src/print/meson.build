library_sources += files('amounts.c', 'json.c', 'phrases.c', 'sink.c', 'system_json.c')
