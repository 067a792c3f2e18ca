sources = run_command(
  'find', '.', '-name', '*.c', '-not', '-path', './cmd/main.c', '-printf', '%P\n',
  check: true,
).stdout().split()

core_library = static_library('jitlens-core', sources, dependencies: libraries)
core = declare_dependency(
  link_with: core_library,
  include_directories: '.',
  dependencies: libraries,
)

jitlens = executable('jitlens', 'cmd/main.c', dependencies: core, install: true)
