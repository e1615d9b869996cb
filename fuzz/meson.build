fuzz_targets = run_command(meson.project_source_root() / 'tools/sources.sh', 'fuzz',
  check: true).stdout().replace('fuzz/fuzz_', '').replace('.c', '').split()
foreach name : fuzz_targets
  executable('fuzz_' + name, 'fuzz_@0@.c'.format(name),
    dependencies: internals, link_args: '-fsanitize=fuzzer')
endforeach
