import type { Command } from 'commander';
import type { ApplyKafkaPlan, ApplyKafkaResult, ObjectChange } from '../gen/pawl/v1/apply_kafka_pb.ts';
import { PawlError } from '../operations/failure.ts';
import { type Cli, examples, type OperationFlags, repeated, withOperationFlags } from './flags.ts';
import { readStart, titleOf } from './read-file.ts';
import { describeRestarts, paceFieldsIn, withPaceFlags } from './roll-kafka.ts';

type Flags = OperationFlags & Record<string, unknown> & { readonly filename: string[] };

export function addApplyKafkaCommand(parent: Command, cli: Cli): void {
  const command = parent
    .command('apply')
    .description('create or change a Kafka cluster from Kafka and KafkaNodePool documents')
    .requiredOption('-f, --filename <file>', 'the documents, or - for standard input; may be repeated', repeated)
    .option('--image <image>', 'in place of spec.kafka.image (default: apache/kafka at the declared version)');
  withOperationFlags(withPaceFlags(command).optionsGroup('Options:'), 'none')
    .addHelpText(
      'after',
      examples(
        'pawl kafka apply -f kafka.yaml -n streaming --dry-run',
        'pawl kafka apply -f kafka.yaml -f pools.yaml -n streaming',
      ),
    )
    .action(async (flags: Flags) => {
      const documents = await readDocuments(flags.filename);
      const [{ applyKafka }, { submit }] = await Promise.all([import('../operations/kinds.ts'), import('./submit.ts')]);
      const fields = { documents, image: flags.image, ...paceFieldsIn(flags) };
      cli.exitCode = await submit(cli, applyKafka, flags, fields, {
        documents: flags.filename.map(titleOf).join(' and '),
      });
    });
}

/** Checked here as well as by the API, so that an error names its file and line. */
async function readDocuments(files: readonly string[]): Promise<string> {
  const [{ declarationOf, formatDeclaration }, { BadDeclaration, documentsIn, MAX_FILE_BYTES }] = await Promise.all([
    import('../kafka/declared/declaration.ts'),
    import('../kafka/declared/documents.ts'),
  ]);
  try {
    const documents = [];
    for (const file of files) documents.push(documentsIn(titleOf(file), await readStart(file, MAX_FILE_BYTES)));
    return formatDeclaration(declarationOf(documents.flat()));
  } catch (error) {
    if (!(error instanceof BadDeclaration)) throw error;
    throw new PawlError('INVALID_REQUEST', `the documents cannot be applied: ${error.message}`, {
      nextStep: "Correct them; pawl's docs/kafka-documents.md lists the fields",
    });
  }
}

export function describeApplyPlan({
  name,
  changes,
  newPods,
  liveOptions,
  overrides,
  roll,
  raisesMetadataTo,
}: ApplyKafkaPlan): string[] {
  return [
    ...(changes.length > 0
      ? [`Would change these objects of ${name}:`, ...changes.map(describeChange)]
      : [`Would change no object of ${name}`]),
    ...(newPods.length > 0 ? [`Would start: ${newPods.join(', ')}`] : []),
    ...(liveOptions.length > 0 ? [`Would change without a restart: ${liveOptions.join(', ')}`] : []),
    ...overrides.map((override) => `Would undo the override ${override}`),
    ...(roll && roll.pods.length > 0 ? ['Would restart:', ...describeRestarts(roll)] : ['Would restart no pod']),
    ...(roll?.blockers ?? []).map((blocker) => `Would wait just now: ${blocker}`),
    ...(raisesMetadataTo
      ? [`Would then raise the metadata version to ${raisesMetadataTo}, which cannot be undone`]
      : []),
  ];
}

export function describeApplyResult({
  name,
  changes,
  liveOptions,
  restarted,
  metadataVersion,
  bootstrap,
  warnings,
}: ApplyKafkaResult): string[] {
  return [
    ...warnings.map((warning) => `Warning: ${warning}`),
    ...(changes.length > 0 ? ['Changed:', ...changes.map(describeChange)] : ['Changed no object']),
    ...(liveOptions.length > 0 ? [`Changed without a restart: ${liveOptions.join(', ')}`] : []),
    `Restarted ${restarted.join(', ') || 'no pod'}`,
    `Kafka cluster ${name} is ready at ${bootstrap.join(' and ')}${metadataVersion ? `, with metadata version ${metadataVersion}` : ''}`,
  ];
}

function describeChange({ action, object, detail }: ObjectChange): string {
  return `  ${action} ${object}${detail && `: ${detail}`}`;
}
