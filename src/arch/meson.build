library_sources += files(
  'arm64_effects.c', 'arm64_getter.c', 'arm64_machine.c', 'arm64_operands.c',
  'arm64.c', 'arm64_instructions.c', 'arm64_io.c', 'io.c',
  'cpu_choice.c', 'x86_64.c', 'x86_64_effects.c',
  'x86_64_getter.c', 'x86_64_instructions.c', 'x86_64_io.c', 'x86_64_unwind_codes.c',
  'x86_64_stores.c', 'x86_64_hash_avx2.c', 'x86_64_hash_avx512.c',
  'arm64_unwind_codes.c',
  'calls.c', 'mono_calls.c', 'arm64_calls.c', 'arm64_gcinfo.c', 'arm64_mono_calls.c',
  'x86_64_calls.c', 'x86_64_gcinfo.c', 'x86_64_mono_calls.c',
)
