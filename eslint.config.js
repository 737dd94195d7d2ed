import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import importX, { createNodeResolver } from 'eslint-plugin-import-x';
import globals from 'globals';
import typescript from 'typescript-eslint';

/** The directories of src/, from the top down. Each may import only from itself and from later rows. */
const LAYERS = [
  'cli',
  'server',
  'drop-in',
  'api',
  'operations/workspace',
  'operations/crash-recovery',
  'operations/merge',
  'operations/transition',
  'operations/lifecycle',
  'operations/removal',
  'operations/provision',
  'operations/checkpoint',
  'operations/commit',
  'operations/watch',
  'operations/diff',
  'operations/project',
  'operations/snapshot',
  'storage',
  'backends/*.ts',
  'backends/nodegit',
  'backends/native',
  'backends/git-cli',
  'backends/files',
  'backends/common',
  'repository',
  'git',
  'platform',
  'util',
];
const toGlob = (layer) => (layer.endsWith('.ts') ? `src/${layer}` : `src/${layer}/**`);

const zones = [
  ...LAYERS.slice(1).map((layer, index) => ({
    target: toGlob(layer),
    from: [...LAYERS.slice(0, index + 1), ...(layer === 'server' ? [] : ['*.ts'])].map(toGlob),
    message: 'A directory may import only from those in later rows of LAYERS.',
  })),
  {
    target: ['cli', 'server', 'drop-in'].map(toGlob),
    from: LAYERS.slice(LAYERS.indexOf('api') + 1, LAYERS.indexOf('platform')).map(toGlob),
    message: 'An adapter uses api/ alone.',
  },
  { target: ['cli', 'server'].map(toGlob), from: toGlob('drop-in'), message: 'An adapter uses api/ alone.' },
  {
    target: ['operations', 'storage'].map(toGlob),
    from: ['files', 'git-cli', 'native', 'nodegit'].map((name) => toGlob(`backends/${name}`)),
    message: 'Policy names no backend. Use the interfaces in src/repository.',
  },
];

export default defineConfig(
  { ignores: ['build', 'dist', 'vendor'] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  {
    files: ['src/**/*.ts', 'bench/**/*.ts'],
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
  },
  {
    files: ['src/**/*.ts'],
    plugins: { 'import-x': importX },
    settings: {
      'import-x/extensions': ['.ts'],
      'import-x/resolver-next': [createNodeResolver({ extensionAlias: { '.js': ['.ts', '.js'] } })],
    },
    rules: {
      'import-x/no-cycle': ['error', { ignoreExternal: true }],
      'import-x/no-restricted-paths': ['error', { zones }],
    },
  },
  {
    files: ['test/**/*.ts'],
    extends: [typescript.configs.recommended],
    rules: { '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true, argsIgnorePattern: '^_' }] },
  },
);
