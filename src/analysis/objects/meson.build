library_sources += files(
  '../graph/derived.c', 'catalogue.c', 'field_path.c', 'object_cursor.c', 'reference_cursor.c',
)
