import type { Command } from 'commander';
import type { RunBundlePlan, RunBundleResult } from '../gen/pawl/v1/run_bundle_pb.ts';
import { type Cli, examples, type OperationFlags, withOperationFlags } from './flags.ts';

interface Flags extends OperationFlags {
  readonly installMode?: string;
  readonly opmImage?: string;
  readonly indexImage?: string;
  readonly useHttp?: boolean;
  readonly skipTlsVerify?: boolean;
}

export function addRunBundleCommand(parent: Command, cli: Cli): void {
  const command = parent
    .command('bundle')
    .description('install an operator bundle through OLM')
    .argument('<image>', 'the bundle image')
    .option('--install-mode <mode>', 'AllNamespaces, OwnNamespace, SingleNamespace=NAME or MultiNamespace=NAME,NAME')
    .option('--opm-image <image>', 'the image that serves the catalog (default: PAWL_OPM_IMAGE, else a pinned opm)')
    .option('--index-image <image>', "as --opm-image; the index's own packages are not served")
    .option('--use-http', 'pull the bundle over plain HTTP')
    .option('--skip-tls-verify', "pull the bundle without checking the registry's certificate");
  withOperationFlags(command, '2m')
    .addHelpText(
      'after',
      examples(
        'pawl run bundle example.com/etcd-bundle:v0.9.4 -n operators',
        'pawl run bundle example.com/etcd-bundle:v0.9.4 --install-mode OwnNamespace --dry-run',
      ),
    )
    .action(async (image: string, flags: Flags) => {
      const [{ runBundle }, { submit }] = await Promise.all([import('../operation/kinds.ts'), import('./submit.ts')]);
      const { installMode, useHttp, skipTlsVerify } = flags;
      const opmImage = flags.opmImage ?? (process.env.PAWL_OPM_IMAGE || flags.indexImage);
      const names = { image: 'IMAGE', ...(opmImage === flags.indexImage && { opmImage: '--index-image' }) };
      cli.exitCode = await submit(
        cli.host,
        runBundle,
        flags,
        { image, installMode, opmImage, useHttp, skipTlsVerify },
        names,
      );
    });
}

export function describeBundlePlan(plan: RunBundlePlan): string[] {
  return [
    `Would install "${plan.csv}" from ${plan.image}`,
    `Watching: ${plan.targetNamespaces.join(', ') || 'all namespaces'}`,
    `Catalog: served ${plan.inline ? 'inline' : 'by digest'} with ${plan.opmImage}`,
    'Objects, created unless they exist:',
    ...plan.objects.map((object) => `  ${object}`),
  ];
}

/** The last line is operator-sdk's, which scripts match on. */
export function describeBundleResult({ csv, dependencies }: RunBundleResult): string[] {
  return [
    ...dependencies.map((name) => `Installed the dependency "${name}"`),
    `OLM has successfully installed "${csv}"`,
  ];
}
