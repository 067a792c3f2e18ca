sources += files(
  'aarch64.c',
  'cfi.c',
  'native.c',
  'rule.c',
  'unwinder.c',
  'x86.c',
)
