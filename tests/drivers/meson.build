# Small programs over the library's internals, which end-to-end tests run: NAME.c gives NAME.
drivers = run_command(meson.project_source_root() / 'tools/sources.sh', 'tests/drivers',
  check: true).stdout().replace('tests/drivers/', '').replace('.c', '').split()
foreach name : drivers
  executable(name, name + '.c', dependencies: internals)
endforeach
