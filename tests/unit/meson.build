cmocka = dependency('cmocka', required: get_option('tests'))
if not cmocka.found()
  subdir_done()
endif

unit_tests = run_command(meson.project_source_root() / 'tools/sources.sh', 'tests/unit',
  check: true).stdout().replace('tests/unit/test_', '').replace('.c', '').split()
foreach name : unit_tests
  test(name,
    executable('test_' + name, 'test_@0@.c'.format(name),
      dependencies: [internals, cmocka], build_by_default: false),
    timeout: 120)
endforeach
