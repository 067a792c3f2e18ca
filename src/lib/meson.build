version_script = meson.current_source_dir() / 'jitlens.map'

# It takes from the core only the objects that it reaches, and so only the libraries that they need.
libjitlens = shared_library(
  'jitlens',
  'callee.c',
  'jitlens.c',
  dependencies: core,
  link_args: '-Wl,--version-script=' + version_script,
  link_depends: version_script,
  version: meson.project_version(),
  soversion: '0',
  install: true,
)
install_headers('jitlens.h')

import('pkgconfig').generate(
  name: 'jitlens',
  description: 'Finds, sizes and disassembles the generated code of a process',
  libraries: ['-L${libdir}', '-ljitlens'],
)
