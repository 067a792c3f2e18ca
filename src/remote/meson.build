sources += files(
  'exports.c',
  'mapped_elf.c',
  'memory.c',
  'moved_text.c',
  'reader.c',
)
