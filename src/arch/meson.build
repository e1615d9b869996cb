library_sources += files(
  'cpu.c',
  'x86_64.c',
)
