// scripts/lint gives eslint the folder of its packages in NODE_PATH, which only require() follows.
import { createRequire } from 'node:module';

const require = createRequire(import.meta.url);

export default [
  require('@eslint/js').configs.recommended,
  {
    languageOptions: { globals: require('globals').browser },
    rules: {
      eqeqeq: 'error',
      'max-len': ['error', 100],
      'no-eval': 'error',
      'no-shadow': 'error',
      'no-var': 'error',
      'prefer-const': 'error',
      // Names from a profiled program must stay text.
      'no-restricted-properties': [
        'error',
        ...['innerHTML', 'outerHTML', 'insertAdjacentHTML'].map((property) => ({ property })),
      ],
    },
  },
];
