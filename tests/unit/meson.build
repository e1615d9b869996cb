cmocka = dependency('cmocka', required: get_option('tests'))
if not cmocka.found()
  subdir_done()
endif

unit_tests = [
  'core',
  'pause',
  'process',
  'gcinfo',
  'gcrefmap',
  'sysv_arguments',
  'base',
  'unwind',
  'metadata',
]
foreach name : unit_tests
  test(name,
    executable('test_' + name, 'test_@0@.c'.format(name),
      dependencies: [internals, cmocka], build_by_default: false),
    timeout: 120)
endforeach
