sources += files('watch.c')
