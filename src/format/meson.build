library_sources += files(
  'core_notes.c',
  'elf_notes.c',
  'il.c',
  'metadata_definitions.c',
  'metadata_open.c',
  'metadata_schema.c',
  'metadata_tables.c',
  'pdb.c',
  'pe.c',
  'signature.c',
)
