fuzz_targets = [
  'assembly',
  'pdb',
  'signature',
  'core',
  'unwind',
  'elf_image',
  'gcinfo',
  'gcrefmap',
  'sysv_arguments',
]
foreach name : fuzz_targets
  executable('fuzz_' + name, 'fuzz_@0@.c'.format(name),
    dependencies: internals, link_args: '-fsanitize=fuzzer')
endforeach
