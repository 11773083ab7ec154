// A stand-in for the Dockerfile's image, which needs a Docker engine: this machine's Node, with the same files under /app.
import { existsSync, globSync, realpathSync } from 'node:fs';
import { join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { run, tempDir } from './process.ts';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));

export async function pushPawlImage() {
  const image = 'registry.lab/pawl:test';
  const project = join(realpathSync(join(ROOT, 'node_modules')), '..');
  const packages = (await run('npm', ['ls', '--omit=dev', '--all', '--parseable'], { cwd: project }))
    .trim()
    .split('\n');
  const [bridge] = globSync(
    `${project}/node_modules/@temporalio/core-bridge/releases/${process.arch === 'x64' ? 'x86_64' : 'aarch64'}-unknown-linux-gnu/*.node`,
  );
  const libraries = (await run('ldd', [process.execPath, bridge])).match(/\/[^\s:]+(?= \()/g).filter(existsSync);

  const [system, app] = ['system', 'app'].map((name) => join(tempDir(), `${name}.tar`));
  await run('tar', [
    '-chf',
    system,
    '--hard-dereference',
    ...new Set([process.execPath, ...libraries].map((path) => join(path))),
  ]);
  // Only the build uses these, and they would double the time to push.
  const unused = ['*-darwin', '*-msvc', '*-musl', 'sdk-core', '@swc/core-*', '*.map', '*.d.ts'].map(
    (name) => `--exclude=${name}`,
  );
  const modules = packages
    .slice(1)
    .map((path) => relative(project, path))
    .filter((path) => path.lastIndexOf('node_modules') === 0);
  await run('tar', [
    '-cf',
    app,
    '--transform=s,^,app/,S',
    ...unused,
    '-C',
    ROOT,
    'package.json',
    'dist',
    '-C',
    project,
    ...modules,
  ]);
  await run('crane', ['append', '--base', 'registry.lab/busybox:1', '-f', system, '-f', app, '--new_tag', image]);
  await run('crane', [
    'mutate',
    '--user',
    '1000',
    '--entrypoint',
    `${process.execPath},--disable-warning=DEP0123,/app/dist/main.js`,
    '--cmd=--help',
    image,
  ]);
  return image;
}
