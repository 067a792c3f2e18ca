sources += files(
  'finding.c',
  'machine.c',
  'process.c',
  'rights.c',
)
