sources += files('functions.c', 'lines.c', 'outside.c', 'recognise.c', 'runtime.c')
walkers += {'cpython': files('walk.bpf.c')}
