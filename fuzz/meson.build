fuzz_targets = [
  'assembly', 'bounds', 'core', 'descriptor', 'elf_image', 'gcinfo', 'gcrefmap', 'locations', 'mdb',
  'methods', 'mono_unwind', 'msym', 'pattern', 'pdb', 'perf_ring', 'sgen_descriptor',
  'signature', 'sysv_arguments', 'trace', 'unwind', 'verify_il',
]
foreach name : fuzz_targets
  executable('fuzz_' + name, 'fuzz_@0@.c'.format(name),
    dependencies: internals, link_args: '-fsanitize=fuzzer')
endforeach
executable('fuzz_perf_data', 'fuzz_perf_data.c', '../cli/perf_data.c', '../cli/support.c',
  dependencies: internals, link_args: '-fsanitize=fuzzer')
