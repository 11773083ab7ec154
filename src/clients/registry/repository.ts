import { createHash } from 'node:crypto';
import { answerChallenge } from './challenge.ts';
import { findLogin } from './credentials.ts';
import { RegistryError } from './error.ts';
import type { Reference } from './reference.ts';
import { type Answer, readAll, Transport, type Trust } from './transport.ts';

export interface Access extends Trust {
  readonly useHttp: boolean;
  /** The text of a Docker config that is tried before the worker's own. */
  readonly dockerConfig?: string;
}

type Kind = 'manifests' | 'blobs';

const MANIFEST_TYPES = [
  'application/vnd.oci.image.index.v1+json',
  'application/vnd.oci.image.manifest.v1+json',
  'application/vnd.docker.distribution.manifest.list.v2+json',
  'application/vnd.docker.distribution.manifest.v2+json',
].join(', ');

/** Reads from one repository of an OCI registry. Close it when done. */
export class Repository {
  readonly #reference: Reference;
  readonly #dockerConfig?: string;
  readonly #transport: Transport;
  #origin: string;
  #authorization?: string;

  constructor(reference: Reference, access: Access) {
    const host = reference.registry === 'docker.io' ? 'registry-1.docker.io' : reference.registry;
    this.#reference = reference;
    this.#origin = `${access.useHttp ? 'http' : 'https'}://${host}`;
    this.#dockerConfig = access.dockerConfig;
    this.#transport = new Transport(reference.registry, access);
  }

  /** Fetches by tag or digest. What is fetched by digest is checked against it. */
  async read(kind: Kind, version: string, maxBytes: number): Promise<{ bytes: Buffer; digest: string }> {
    const bytes = await readAll(await this.#get(kind, version), maxBytes);
    if (!bytes) throw new RegistryError('malformed', `the registry sent more than ${maxBytes} bytes for ${version}`);
    const algorithm = version.startsWith('sha512:') ? 'sha512' : 'sha256';
    const digest = `${algorithm}:${createHash(algorithm).update(bytes).digest('hex')}`;
    if (version.includes(':') && digest !== version) {
      throw new RegistryError('malformed', `the registry sent content for ${version} that does not match that digest`);
    }
    return { bytes, digest };
  }

  /** Not checked against the digest, so that a reader may stop early. */
  async *stream(digest: string): AsyncGenerator<Buffer> {
    yield* (await this.#get('blobs', digest)).body;
  }

  close(): Promise<void> {
    return this.#transport.close();
  }

  async #get(kind: Kind, version: string): Promise<Answer> {
    const url = new URL(`${this.#origin}/v2/${this.#reference.repository}/${kind}/${version}`);
    const accept = kind === 'manifests' ? MANIFEST_TYPES : undefined;
    const send = () => this.#transport.send(url, { accept, authorization: this.#authorization });
    let answer = await send();
    // --use-http is meant for one registry, but applies to the index image's too.
    if (answer.status === 401 && isUpgrade(url, answer.url)) {
      this.#origin = answer.url.origin;
      return this.#get(kind, version);
    }
    // A host that the registry redirects to must not choose where the login goes.
    if (answer.status === 401 && answer.url.origin === url.origin) answer = await this.#logIn(answer, send);
    if (answer.status === 200) return answer;

    const { registry, repository } = this.#reference;
    if (answer.status === 404) {
      const what = kind === 'blobs' ? 'blob' : 'image';
      throw new RegistryError(
        'missing',
        `the registry ${registry} has no ${what} ${repository}${version.includes(':') ? '@' : ':'}${version}`,
        version === this.#reference.version ? undefined : 'Push the image again',
      );
    }
    if (isDenial(answer) && answer.url.origin === url.origin) throw this.#denied('');
    throw this.#transport.unreachable(answer.url, `HTTP status ${answer.status}`);
  }

  async #logIn(refusal: Answer, sendAgain: () => Promise<Answer>): Promise<Answer> {
    // Public images need a token too, so a broken config or helper matters only once access is denied.
    const { login, source, trouble } = await findLogin(this.#reference, this.#dockerConfig);
    this.#authorization = await answerChallenge(this.#transport, this.#reference, refusal, login);
    const answer = this.#authorization ? await sendAgain() : refusal;
    if (!isDenial(answer) || answer.url.origin !== refusal.url.origin) return answer;
    if (login) throw this.#denied(` with the login from ${source}`);
    if (!trouble) throw this.#denied(' without a login');
    const { registry } = this.#reference;
    throw new RegistryError(
      'denied',
      `the registry ${registry} asks for a login, but ${trouble.cause}`,
      trouble.nextStep,
    );
  }

  #denied(how: string): RegistryError {
    const { registry, repository } = this.#reference;
    return new RegistryError(
      'denied',
      `the registry ${registry} denies access to ${repository}${how}, or has no such repository`,
    );
  }
}

function isUpgrade(from: URL, to: URL): boolean {
  return from.protocol === 'http:' && to.protocol === 'https:' && from.hostname === to.hostname;
}

function isDenial({ status }: Answer): boolean {
  return status === 401 || status === 403;
}
