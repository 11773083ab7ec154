import * as z from 'zod';
import { RegistryError } from './error.ts';
import { type Files, flatten, hasFile, MAX_BYTES, tooLarge } from './layers.ts';
import { parseReference } from './reference.ts';
import { type Access, Repository } from './repository.ts';

export interface Image {
  /** The reference by digest. */
  readonly pinned: string;
  readonly digest: string;
  readonly labels: Readonly<Record<string, string>>;
  /** Pulls a small image into memory. */
  readonly files: () => Promise<Files>;
  /** What a container of it runs by default. Empty if nothing. */
  readonly program: string;
  /** Takes absolute paths, and suits an image of any size. */
  readonly hasFile: (isWanted: (path: string) => boolean) => Promise<boolean>;
}

const MAX_JSON_BYTES = 4 << 20;
/** Above what any container runtime can mount. */
const MAX_LAYERS = 512;

const Descriptor = z.object({
  size: z.int().nonnegative(),
  digest: z.string().regex(/^sha(256|512):[0-9a-f]+$/),
  platform: z.object({ os: z.string(), architecture: z.string() }).optional(),
});
const Manifest = z.object({ config: Descriptor, layers: z.array(Descriptor).max(MAX_LAYERS) });
const Index = z.object({ manifests: z.array(Descriptor) });
const words = z.array(z.string()).nullish();
const Config = z.object({
  config: z.object({ Labels: z.record(z.string(), z.string()).nullish(), Entrypoint: words, Cmd: words }).nullish(),
});

/** Reads an image's manifest and labels. Its layers are fetched only if `use` asks for them. */
export async function withImage<T>(image: string, access: Access, use: (image: Image) => Promise<T>): Promise<T> {
  const reference = parseReference(image);
  if (!reference) throw new RegistryError('malformed', `"${image}" is not an image reference`);
  const repository = new Repository(reference, access);
  try {
    const top = await repository.read('manifests', reference.version, MAX_JSON_BYTES);
    let manifest = decode(z.union([Manifest, Index]), top.bytes);
    if ('manifests' in manifest) {
      const { bytes } = await repository.read('manifests', choosePlatform(manifest.manifests), MAX_JSON_BYTES);
      manifest = decode(Manifest, bytes);
    }
    const { config } = decode(Config, (await repository.read('blobs', manifest.config.digest, MAX_JSON_BYTES)).bytes);
    const { layers } = manifest;
    return await use({
      pinned: `${reference.registry}/${reference.repository}@${top.digest}`,
      digest: top.digest,
      labels: config?.Labels ?? {},
      program: config?.Entrypoint?.[0] ?? config?.Cmd?.[0] ?? '',
      files: () => flatten(download(repository, layers)),
      async hasFile(isWanted) {
        // Content is usually added last.
        for (const { digest } of layers.toReversed()) {
          if (await hasFile(repository.stream(digest), isWanted)) return true;
        }
        return false;
      },
    });
  } finally {
    await repository.close();
  }
}

async function* download(repository: Repository, layers: z.output<typeof Descriptor>[]): AsyncGenerator<Buffer> {
  if (layers.reduce((sum, { size }) => sum + size, 0) > MAX_BYTES) throw tooLarge();
  for (const { digest, size } of layers) yield (await repository.read('blobs', digest, size)).bytes;
}

/** Not the worker's own platform: every worker must read the same content from one digest. */
function choosePlatform(manifests: z.output<typeof Descriptor>[]): string {
  const chosen =
    manifests.find(({ platform }) => platform?.os === 'linux' && platform.architecture === 'amd64') ??
    // Attestations are listed with the platform "unknown".
    manifests.find(({ platform }) => platform?.os !== 'unknown');
  if (!chosen) throw new RegistryError('malformed', 'its index lists no image');
  return chosen.digest;
}

function decode<T>(schema: z.ZodType<T>, bytes: Buffer): T {
  try {
    return schema.parse(JSON.parse(bytes.toString()));
  } catch {
    throw new RegistryError('malformed', 'the registry did not send an OCI or Docker v2 image');
  }
}
