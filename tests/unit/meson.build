cmocka = dependency('cmocka', required: get_option('tests'))
if not cmocka.found()
  subdir_done()
endif

unit_tests = [
  'base', 'code_flow', 'core', 'dominators', 'funclets', 'gcinfo', 'gcrefmap', 'layout',
  'diff', 'export', 'flame_folding', 'trails',
  'metadata', 'pause', 'print', 'rules', 'rules_watched', 'perf_ring',
  'process', 'spelling', 'calls', 'unloading', 'type_match', 'cgroup',
  'wait_graph', 'range_set', 'packed_ranges', 'page_hash', 'page_watch', 'triggers',
  'archive', 'arm64', 'arm64_code', 'arm64_unwind', 'estimates', 'symbol_key', 'mono_arm64',
]
# These compare with the CPU that they run on.
if host_machine.cpu_family() == 'x86_64'
  unit_tests += ['effects', 'evaluation', 'getter', 'stores', 'unwind']
else
  unit_tests += 'arm64_machine'
  test('arm64_steps',
    executable('test_arm64_steps', 'test_arm64_steps.c', c_args: '-mbranch-protection=standard',
      link_args: '-Wl,-z,lazy', dependencies: [internals, cmocka], build_by_default: false),
    timeout: 120)
endif
test('core_large_pages',
  executable('test_core_large_pages', 'test_core.c', c_args: '-DLARGE_PAGES',
    dependencies: [internals, cmocka], build_by_default: false),
  timeout: 120)
foreach name : unit_tests
  test(name,
    executable('test_' + name, 'test_@0@.c'.format(name),
      dependencies: [internals, cmocka], build_by_default: false),
    timeout: 120)
endforeach
