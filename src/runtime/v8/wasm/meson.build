sources += files(
  '../regexp_data.c',
  '../regexp_places.c',
  'engine.c',
  'names.c',
  'std_map.c',
  'stream.c',
  'wasm.c',
)
