library_sources += files('amounts.c', 'json.c', 'labels.c', 'phrases.c', 'sink.c', 'system_json.c')
