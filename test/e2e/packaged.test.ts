// pawl as npm installs it. That needs a registry, so scripts/install-packages does it beforehand, into PAWL_PACKAGES.
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { pushBundle } from '../support/bundle.ts';
import { createNamespace } from '../support/kube.ts';
import { olmIn, PATIENT } from '../support/olm.ts';
import { installation } from '../support/pawl.ts';
import { run, start } from '../support/process.ts';

const root = process.env.PAWL_PACKAGES;

const PROGRAM = `import { connect, isFinished, type Operation, stateOf } from 'pawl';
const pawl = connect(process.argv[2] ?? '');
const { id }: Operation = await pawl.cleanup({ namespace: process.argv[3], package: process.argv[4] });
// @ts-expect-error: requests are typed
void (() => pawl.cleanup({ package: 7 }));
for await (const operation of pawl.watchOperation({ id }, new AbortController().signal))
  if (isFinished(operation)) console.log(stateOf(operation));
pawl.close();
`;

(root ? describe : describe.skip)('installed outside the checkout', () => {
  test.each([
    ['from a tarball', 'packed'],
    ['[extended] from git', 'git'],
  ])('%s, the command installs a bundle, and a typed program removes it', async (_, way) => {
    const cwd = join(root, way);
    const [bundle, namespace] = await Promise.all([pushBundle(), createNamespace()]);
    const pawl = installation();
    const args = ['run', 'bundle', bundle.image, '-n', namespace.name, ...PATIENT];

    const command = start(join(cwd, 'node_modules/.bin/pawl'), args, { cwd, env: { PAWL_STATE_DIR: pawl.stateDir } });
    expect(await command.ended).toExitWith(0);
    await olmIn(namespace).expectRunning(bundle);

    writeFileSync(join(cwd, 'program.ts'), PROGRAM);
    const flags = '--noEmit --strict --skipLibCheck --module nodenext --target es2024 --types node'.split(' ');
    expect(await start('tsc', [...flags, 'program.ts'], { cwd }).ended).toExitWith(0);
    const { grpc } = await pawl.serve();
    expect(await run('node', ['program.ts', grpc, namespace.name, bundle.name], { cwd })).toBe('SUCCEEDED\n');
    expect(await olmIn(namespace).phases()).toEqual({});
    expect(existsSync(join(cwd, 'node_modules/pawl/proto/pawl/v1/operations.proto'))).toBe(true);
  });
});
