sources += files(
  'aarch64.c',
  'cfi.c',
  'generated.c',
  'native.c',
  'rule.c',
  'sample.c',
  'unwinder.c',
  'x86.c',
)
