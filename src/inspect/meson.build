sources += files(
  'inspection.c',
  'kernel_inspection.c',
  'native_functions.c',
)
