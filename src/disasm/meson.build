sources += files(
  'aarch64.c',
  'disasm.c',
  'stubs.c',
  'targets.c',
  'x86.c',
  'x86_mnemonic.c',
  'x86_operands.c',
)
