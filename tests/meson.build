cmocka = dependency('cmocka', required: get_option('tests'))
if not cmocka.found()
  subdir_done()
endif

units = run_command('find', 'unit', '-name', 'test_*.c', '-printf', '%P\n', check: true)
foreach source : units.stdout().split()
  name = source.replace('.c', '')
  test(name, executable(name, 'unit' / source, dependencies: [core, cmocka]))
endforeach
