sources = run_command(
  'find', '.', '-name', '*.c', '-not', '-path', './cmd/main.c', '-printf', '%P\n',
  check: true,
).stdout().split()

subdir('view/export/page')

core_library = static_library('jitlens-core', sources, pages, dependencies: libraries)
core = declare_dependency(
  link_with: core_library,
  include_directories: '.',
  dependencies: libraries,
)

jitlens = executable('jitlens', 'cmd/main.c', dependencies: core, install: true)

# perf's --objdump takes the name of a program.
install_symlink('jitlens-objdump', pointing_to: 'jitlens', install_dir: get_option('bindir'))
custom_target(
  output: 'jitlens-objdump',
  command: ['ln', '-sf', 'jitlens', '@OUTPUT@'],
  depends: jitlens,
  build_by_default: true,
)
