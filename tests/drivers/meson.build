# Small programs over the library's internals, which end-to-end tests run: NAME.c gives NAME.
drivers = [
  'source_check',
  'metadata',
  'gcinfo_dump',
]
foreach name : drivers
  executable(name, name + '.c', dependencies: internals)
endforeach
