library_sources += files(
  'cpu.c', 'mono_arguments.c', 'sysv_arguments.c', 'x86_64.c', 'x86_64_instructions.c',
  'x86_64_unwind_codes.c',
)
