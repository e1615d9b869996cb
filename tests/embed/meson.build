# The tests choose another Mono by putting its library first on the search path.
host_arguments = get_option('b_sanitize') == 'none' ? [] : ['-DSANITIZED']
foreach name : ['objects', 'scopes', 'speed', 'walks']
  executable(name, name + '.c', 'host.c',
    include_directories: embed_includes,
    c_args: [host_arguments, '-fno-optimize-sibling-calls'],
    dependencies: [mono, dependency('threads')],
    link_with: libclrpeek_embed,
    link_args: '-Wl,--enable-new-dtags',
    export_dynamic: true)
endforeach
executable('mono', 'mono.c', dependencies: mono, export_dynamic: true)

# The tests build the example against the installed library; this is for the compiler's warnings.
executable('example', '../../examples/host/host.c',
  include_directories: public_includes,
  dependencies: [mono, dependency('threads')],
  link_with: libclrpeek_embed)

if get_option('ittapi') != ''
  shared_module('collector', 'collector.c',
    dependencies: ittapi.partial_dependency(compile_args: true))
endif
