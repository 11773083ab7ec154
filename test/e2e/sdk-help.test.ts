import { expect, test } from '@jest/globals';
import { installation } from '../support/pawl.ts';
import { run } from '../support/process.ts';

const EXAMPLES = {
  duration: '2m0s',
  InstallModeValue: 'OwnNamespace',
  SecurityContext: 'legacy',
  'image-pull-policy': 'Always',
};

test.each(['run bundle', 'run bundle-upgrade', 'cleanup'])(
  "%s takes every flag in the real operator-sdk's help",
  async (command) => {
    const words = command.split(' ');
    const help = await run('operator-sdk', [...words, '--help']);
    const flags = [...help.matchAll(/^ +(?:-\w, )?--(?!help)([a-z-]+)(?: (\w+))? {2}/gm)].map(
      ([, name, type]) => `--${name}=${type ? (EXAMPLES[name] ?? EXAMPLES[type] ?? 'name') : 'true'}`,
    );
    expect(flags).toEqual(expect.arrayContaining(['--timeout=2m0s', '--verbose=true']));

    // The kubeconfig is looked for only after every flag has been read and checked.
    const { stderr } = await installation().run([...words, 'name', ...flags]);

    expect(stderr).toMatch(/^pawl: the kubeconfig \S*name does not exist/m);
  },
);
