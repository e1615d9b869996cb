library_sources += files(
  'core_notes.c', 'deps.c', 'elf_notes.c', 'il.c', 'mdb.c', 'metadata_definitions.c',
  'metadata_open.c', 'metadata_schema.c', 'metadata_tables.c', 'msym.c', 'opcodes.c', 'pdb.c', 'pe.c',
  'seq_points.c', 'signature.c', 'symbol_key.c',
)
