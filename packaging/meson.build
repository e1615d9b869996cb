install_data('../LICENSE', '../NOTICES', 'LGPL-2.1',
  install_dir: get_option('datadir') / 'doc/clrpeek')

install_subdir('../docs', install_dir: get_option('datadir') / 'doc/clrpeek', strip_directory: true)

# The manual and the completions are made from the command's own help.
manuals = {
  'clrpeek.1': get_option('mandir') / 'man1',
  'clrpeek': get_option('datadir') / 'bash-completion/completions',
  '_clrpeek': get_option('datadir') / 'zsh/site-functions',
  'clrpeek.fish': get_option('datadir') / 'fish/vendor_completions.d',
}
emulator = meson.get_external_property('emulator', [])
if meson.can_run_host_binaries() or emulator.length() > 0
  foreach name, folder : manuals
    custom_target('manual-' + name, input: 'templates' / name + '.in', output: name,
      command: [find_program('python3'), files('../tools/manual.py'), '@INPUT@', emulator,
        clrpeek_program],
      capture: true, install: true, install_dir: folder)
  endforeach
endif

# What the static executable links, and the Debian package whose notices go with each.
archives = {
  'bsd': 'libbsd-dev',
  'bz2': 'libbz2-dev',
  'c': 'libc6-dev',
  'capstone': 'libcapstone-dev',
  'dw': 'libdw-dev',
  'edit': 'libedit-dev',
  'elf': 'libelf-dev',
  'gcc': 'libgcc-@0@-dev'.format(cc.version().split('.')[0]),
  'iberty': 'libiberty-dev',
  'jansson': 'libjansson-dev',
  'lzma': 'liblzma-dev',
  'm': 'libc6-dev',
  'md': 'libmd-dev',
  'ncursesw': 'libncurses-dev',
  'protobuf-c': 'libprotobuf-c-dev',
  'sqlite3': 'libsqlite3-dev',
  'tinfo': 'libncurses-dev',
  'z': 'zlib1g-dev',
  'zstd': 'libzstd-dev',
  'xxhash': 'libxxhash-dev',
}
static_libraries = []
linked_packages = []
foreach folder : get_option('archives')
  static_libraries += '-L' + folder
endforeach
foreach library, package : archives
  static_libraries += '-l' + library
  linked_packages += package in linked_packages ? [] : package
endforeach

linked_licences = custom_target('linked-licences', output: 'linked_licences.c',
  command: [files('linked_licences.sh'), meson.get_external_property('sys_root', ''),
    linked_packages],
  capture: true, build_always_stale: true)

executable('clrpeek-static', '../src/unwind/capstone_linked.c', '../cli/query/no_extensions.c',
  '../src/target/stores/curl_absent.c', linked_licences,
  objects: clrpeek_program.extract_all_objects(recursive: true),
  include_directories: private_includes,
  dependencies: [capstone_headers, curl_headers],
  # The linker warns of each function, such as getpwnam, for which glibc would load a library.
  # It does not know that of iconv_open, which is left undefined instead.
  link_args: [
    '-static-pie', '-Wl,--fatal-warnings', '-Wl,--wrap=iconv_open', '-Wl,--wrap=dlopen',
    '-Wl,-z,now',
    '-Wl,-Map=' + meson.current_build_dir() / 'clrpeek-static.map',
    libclrpeek.get_static_lib().full_path(), static_libraries,
  ],
  link_depends: libclrpeek.get_static_lib(),
  build_by_default: false)
