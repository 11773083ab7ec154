export * from './run-bundle.ts';
