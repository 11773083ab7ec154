import type { Command } from 'commander';
import { type Cli, examples } from './flags.ts';
import { type BundleFlags, bundleFields, withBundleFlags, withObsoleteFlag } from './sdk-flags.ts';

export function addUpgradeBundleCommand(parent: Command, cli: Cli): void {
  const command = parent.command('bundle-upgrade').description('upgrade an installed operator to a bundle');
  withObsoleteFlag(
    withBundleFlags(command),
    '--skip-tls',
    "in operator-sdk's upgrade: pass --use-http or --skip-tls-verify",
  )
    .addHelpText(
      'after',
      examples('pawl run bundle-upgrade example.com/etcd-bundle:v0.9.5 -n operators --rollback-on-failure'),
    )
    .action(async (image: string, flags: BundleFlags) => {
      const [{ upgradeBundle }, { submit }] = await Promise.all([
        import('../operations/kinds.ts'),
        import('./submit.ts'),
      ]);
      cli.exitCode = await submit(cli, upgradeBundle, flags, await bundleFields(image, flags), { image: 'IMAGE' });
    });
}
