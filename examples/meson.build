# The tests build the example against the installed library; this is for the linter.
executable('stacks', 'stacks.c',
  include_directories: public_includes,
  link_with: libclrpeek,
  build_by_default: false)

executable('report', 'report.c',
  include_directories: public_includes,
  link_with: libclrpeek,
  build_by_default: get_option('tests').enabled())

executable('objects', 'objects.c',
  include_directories: public_includes,
  link_with: libclrpeek,
  build_by_default: false)
