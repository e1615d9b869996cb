# Neither library names a libmono. Mono's symbols come from the program that loads them, so that
# one build serves each version and collector.
mono_headers = mono.partial_dependency(compile_args: true, includes: true)
embed_includes = [private_includes, include_directories('.')]
embed_dependencies = [mono_headers, dependency('threads'), dependency('zlib')]
# The linker takes only the parts that are used. tools/layers.py says which those may be.
embed_parts = libclrpeek.get_static_lib()

embed_map = meson.current_source_dir() / 'library/libclrpeek-embed.map'
libclrpeek_embed = shared_library('clrpeek-embed',
  'library/eh_frame.c',
  'library/find.c',
  'library/frames.c',
  'library/handle_table.c',
  'library/handles.c',
  'library/invoke.c',
  'library/lifetime.c',
  'library/own_memory.c',
  'library/process.c',
  'library/runtime.c',
  'library/scopes.c',
  'library/threads.c',
  'library/values.c',
  'library/walk.c',
  'shared/sources.c',
  include_directories: embed_includes,
  dependencies: embed_dependencies,
  link_with: embed_parts,
  gnu_symbol_visibility: 'hidden',
  c_args: '-fno-plt',
  # Binding lazily takes a lock, and threads run the library's code when they exit.
  link_args: ['-Wl,--version-script=' + embed_map, '-Wl,-z,now', '-Wl,-z,nodelete'],
  link_depends: embed_map,
  override_options: 'b_lundef=false',
  version: meson.project_version(),
  install: true)
import('pkgconfig').generate(
  name: 'clrpeek-embed',
  description: 'Calls Mono safely from any thread. Link it with monosgen-2 or another libmono',
  libraries: ['-L${libdir}', '-lclrpeek-embed'])

ittapi = []
if get_option('ittapi') != ''
  ittapi = declare_dependency(
    compile_args: ['-DCP_HAS_ITTAPI', '-isystem', get_option('ittapi') / 'include'],
    dependencies: cc.find_library('ittnotify', dirs: get_option('ittapi') / 'lib', static: true))
endif

profiler_map = meson.current_source_dir() / 'profiler/module.map'
shared_module('mono-profiler-clrpeek',
  'profiler/counter_sets.c',
  'profiler/counting.c',
  'profiler/coverage.c',
  'profiler/jit_events.c',
  'profiler/jitdump.c',
  'profiler/module.c',
  'profiler/options.c',
  'profiler/reports.c',
  'profiler/vtune.c',
  'shared/sources.c',
  include_directories: embed_includes,
  dependencies: [embed_dependencies, ittapi],
  link_with: embed_parts,
  gnu_symbol_visibility: 'hidden',
  link_args: ['-Wl,--version-script=' + profiler_map, '-Wl,-z,nodelete'],
  link_depends: profiler_map,
  install: true)
