library_sources += files(
  'elf_notes.c',
)
