project('clrpeek', 'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=1.0',
  default_options: ['c_std=gnu11', 'warning_level=2', 'werror=true', 'buildtype=debugoptimized'])

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE', '-DCP_VERSION="@0@"'.format(meson.project_version()),
  '-Wshadow', '-Wformat=2', '-Wvla', '-Wundef', '-Wwrite-strings',
  '-Wstrict-prototypes', '-Wmissing-prototypes',
  language: 'c')
if get_option('fuzz')
  add_project_arguments('-fsanitize=fuzzer-no-link', language: 'c')
endif

jansson = dependency('jansson')
# Its library is loaded when it is first needed.
capstone_headers = dependency('capstone', include_type: 'system').partial_dependency(
  compile_args: true, includes: true)
# The same, and only when a symbol server is named. As a dependency of its own, it would put all
# that it links into our pkg-config file.
curl_folder = dependency('libcurl', version: '>=7.85').get_variable('includedir')
curl_headers = declare_dependency(compile_args: '-idirafter' + curl_folder)
library_dependencies = [
  capstone_headers,
  curl_headers,
  dependency('libdw'),
  dependency('libelf'),
  dependency('libmd'),
  dependency('libprotobuf-c'),
  dependency('libzstd'),
  dependency('libxxhash'),
  dependency('threads'),
  dependency('zlib'),
  cc.find_library('iberty', dirs: get_option('archives')),
  jansson,
]

command_dependencies = [
  dependency('libedit'),
  dependency('ncursesw'),
  dependency('sqlite3'),
]

public_includes = include_directories('include')
private_includes = include_directories('include', 'src')

library_sources = []
foreach folder : [
  'base', 'print', 'diagnosis', 'export', 'format', 'arch', 'target', 'layout', 'classlib',
  'symbols', 'ilverify', 'unwind', 'runtime', 'coreclr', 'mono', 'nativeaot', 'analysis', 'api',
]
  subdir('src' / folder)
endforeach

version_script = meson.current_source_dir() / 'src/api/libclrpeek.map'
libclrpeek = both_libraries('clrpeek', library_sources,
  include_directories: private_includes,
  dependencies: library_dependencies,
  gnu_symbol_visibility: 'hidden',
  link_args: '-Wl,--version-script=' + version_script,
  link_depends: version_script,
  version: meson.project_version(),
  install: true)
install_subdir('include/clrpeek', install_dir: get_option('includedir'))
import('pkgconfig').generate(libclrpeek,
  description: 'Looks inside a running or crashed .NET program from outside')

# Unit tests and fuzz targets reach functions that the shared library hides.
internals = declare_dependency(
  include_directories: private_includes,
  link_with: libclrpeek.get_static_lib(),
  dependencies: library_dependencies)

# Texts that the command holds: NAME gives NAME.inc, for an array's initialiser.
foreach path : [
  'cli/page/page.css', 'cli/page/heap.js', 'cli/page/stacks.js', 'LICENSE', 'NOTICES',
]
  configure_file(input: path, output: '@PLAINNAME@.inc',
    command: [files('tools/embed.sh'), '@INPUT@'], capture: true)
endforeach
configure_file(input: 'cli/ansi.terminfo', output: '@PLAINNAME@.inc',
  command: [files('tools/terminfo.sh'), '@INPUT@'], capture: true)

subdir('cli')
clrpeek_program = executable('clrpeek', cli_sources,
  include_directories: [private_includes, cli_includes],
  link_with: libclrpeek.get_static_lib(),
  dependencies: [library_dependencies, command_dependencies],
  install: true)

# What runs inside Mono needs its headers, and the unwinder there needs glibc 2.35.
mono = dependency('mono-2', include_type: 'system', required: get_option('embed').require(
  cc.has_function('_dl_find_object'),
  error_message: 'libclrpeek-embed needs glibc 2.35'))
if mono.found()
  subdir('embed')
  subdir('tests/embed')
endif

subdir('packaging')
subdir('examples')
subdir('tests/unit')
subdir('tests/drivers')
subdir('bench')
if get_option('fuzz')
  subdir('fuzz')
endif
