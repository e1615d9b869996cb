cmocka = dependency('cmocka', required: get_option('tests'))
if not cmocka.found()
  subdir_done()
endif

unit_tests = [
  'base', 'code_flow', 'effects', 'core', 'dominators', 'funclets', 'gcinfo', 'gcrefmap', 'layout',
  'diff', 'export', 'flame_folding', 'trails',
  'metadata', 'pause', 'print', 'rules', 'rules_watched', 'perf_ring',
  'process', 'spelling', 'sysv_arguments', 'type_match', 'unwind', 'cgroup',
  'wait_graph', 'getter', 'range_set', 'packed_ranges', 'page_hash', 'page_watch', 'triggers',
  'archive', 'arm64_code', 'evaluation', 'stores', 'estimates', 'symbol_key',
]
foreach name : unit_tests
  test(name,
    executable('test_' + name, 'test_@0@.c'.format(name),
      dependencies: [internals, cmocka], build_by_default: false),
    timeout: 120)
endforeach
