import { type Command, Option } from 'commander';
import type { RunBundlePlan, RunBundleResult } from '../gen/pawl/v1/run_bundle_pb.ts';
import { type Cli, examples } from './flags.ts';
import { type BundleFlags, bundleFields, withBundleFlags, withObsoleteFlag } from './sdk-flags.ts';

export function addRunBundleCommand(parent: Command, cli: Cli): void {
  const command = parent
    .command('bundle')
    .description('install an operator bundle through OLM')
    .option('--install-mode <mode>', 'AllNamespaces, OwnNamespace, SingleNamespace=NAME or MultiNamespace=NAME,NAME')
    .option('--index-image <image>', 'a catalog image from which OLM may take dependencies')
    .addOption(new Option('--skip-tls').hideHelp().implies({ useHttp: true }));
  withObsoleteFlag(withBundleFlags(command), '--decompression-image <image>', 'the catalog is not compressed')
    .addHelpText(
      'after',
      examples(
        'pawl run bundle example.com/etcd-bundle:v0.9.4 -n operators',
        'pawl run bundle ./bundle --install-mode OwnNamespace --stable-for 30s --rollback-on-failure',
      ),
    )
    .action(async (image: string, flags: BundleFlags & { installMode?: string; indexImage?: string }) => {
      const [{ runBundle }, { submit }] = await Promise.all([import('../operations/kinds.ts'), import('./submit.ts')]);
      const fields = {
        ...(await bundleFields(image, flags)),
        installMode: flags.installMode || undefined,
        indexImage: flags.indexImage || undefined,
      };
      cli.exitCode = await submit(cli, runBundle, flags, fields, { image: 'IMAGE' });
    });
}

/** What it would do is a comment, so that the whole is YAML. */
export function describeBundlePlan(plan: RunBundlePlan): string[] {
  const verb =
    { install: 'install', continue: 'keep or finish', upgrade: 'upgrade to', reinstall: 'reinstall as' }[
      plan.approach
    ] ?? plan.approach;
  return [
    `# Would ${verb} "${plan.csv}" from ${plan.image}${plan.replaces.length > 0 ? `, replacing ${plan.replaces.join(' and ')}` : ''}`,
    `# Watching: ${plan.targetNamespaces.join(', ') || 'all namespaces'}`,
    `# The bundle is served ${plan.inline ? 'inline' : 'by digest'}. Objects that exist are reused, and pointed at the new catalog.`,
    ...plan.manifests.trimEnd().split('\n'),
  ];
}

/** The last line is operator-sdk's, which scripts match on. */
export function describeBundleResult(
  { csv, dependencies }: RunBundleResult,
  ending = 'OLM has successfully installed',
): string[] {
  return [...dependencies.map((name) => `Installed the dependency "${name}"`), `${ending} "${csv}"`];
}
