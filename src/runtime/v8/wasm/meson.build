sources += files('wasm.c')
