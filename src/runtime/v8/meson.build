sources += files(
  'code.c',
  'frames.c',
  'functions.c',
  'heap.c',
  'isolates.c',
  'layout.c',
  'lines.c',
  'owners.c',
  'pages.c',
  'regexps.c',
  'runtime.c',
  'sightings.c',
  'survey.c',
  'symbol.c',
)
subdir('deopt')
subdir('wasm')
