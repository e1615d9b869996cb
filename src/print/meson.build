library_sources += files(
  'amounts.c', 'json.c', 'labels.c', 'phrases.c', 'reading.c', 'sink.c', 'system_json.c',
)
