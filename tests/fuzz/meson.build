# A read past the end of a mapped file stays inside its last page, so fuzz.c poisons that part.
link_args = ['-fsanitize=fuzzer', '-Wl,--wrap=mmap64,--wrap=munmap']

names = [
  'assembly',
  'elf',
  'event',
  'exports',
  'gdb_object',
  'hotspot',
  'jitdump',
  'kallsyms',
  'nettrace',
  'notes',
  'perf_data',
  'perf_map',
  'python',
  'source_map',
  'wasm',
]
foreach name : names
  own_args = name == 'event' ? ['-Wl,--wrap=tracefs_open'] : []
  executable(name, name + '.c', 'fuzz.c', dependencies: core, link_args: link_args + own_args)
endforeach
executable('capture_jvm', 'capture_jvm.c', dependencies: core)
